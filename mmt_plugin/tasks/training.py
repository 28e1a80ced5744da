"""The task's job in fairseq-train: to record and check the data, and to hand it out."""

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from omegaconf import DictConfig

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.splits import DataFolder, data_folders, picture_checksum, text_checksum
from mmt_plugin.errors import InputError
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.models.interface import MultimodalModel
from mmt_plugin.tasks.building import load_embeddings
from mmt_plugin.tasks.decoding import Decoding, uses_bfloat16
from mmt_plugin.text.evidence import contradictions
from mmt_plugin.text.languages import base_language, language_pairs
from mmt_plugin.text.length import LengthLimit
from mmt_plugin.text.preprocessing import FILE_NAME, MANIFEST_NAME, Preprocessing
from mmt_plugin.training.averaging import WeightAverage
from mmt_plugin.training.corpus import scale_defaults
from mmt_plugin.training.run import TrainingRun

logger = logging.getLogger(__name__)

SAMPLED_LINES = 5000

Split = tuple[DataFolder, str, bool]  # its folder, its name, and whether `name1`, `name2`, ... belong to it


class Training(Decoding):
    """Fills in `record` from the data, and claims the run's folder. whole: fairseq's whole config."""

    run: TrainingRun

    def __init__(self, cfg: Any, record: Record, whole: DictConfig, model: type[MultimodalModel]) -> None:
        super().__init__(cfg, record)
        self._whole = whole
        folders, kind = data_folders(cfg), model.feature_kind
        texts = [self._pairs(cfg.train_subset, folder, True, []) for folder in range(len(folders))]
        sources = np.concatenate([text.src_sizes for text in texts])
        targets = np.concatenate([text.tgt_sizes for text in texts])
        record.length_limit = LengthLimit.learn(sources - 1, targets - 1)
        scale_defaults(whole, model.training_defaults, np.maximum(sources, targets))
        record.masking, record.allow_missing_images = self.masking, cfg.allow_missing_images
        texts[0].check_masking(cfg.train_subset)
        record.preprocessing = _read_preprocessing(folders[0].path, cfg.source_lang, cfg.target_lang)
        if kind:
            record.features = FeatureSpec.of(folders[0].features(cfg.train_subset), kind)
        record.checksums = _checksums(
            "training", [(folder, cfg.train_subset, True) for folder in folders], kind
        )
        if not whole.dataset.disable_validation:
            split = (
                folders[0],
                whole.dataset.valid_subset.split(",")[0],
                bool(whole.dataset.combine_valid_subsets),
            )
            record.checksums |= _checksums(
                "validation", [split], kind if model.translates_with_picture else None
            )
        self.run = TrainingRun(whole, record, tuple(model.pretrained_embeddings))
        self.masking = record.masking
        _check_preprocessing(record, texts[0], folders[0])
        logger.info(f"translations may have up to {record.length_limit}")
        if whole.common.cpu or not torch.cuda.is_available():
            reduced = uses_bfloat16(cfg.cpu_precision or "auto")
            logger.info(f"matrix multiplications in {torch.bfloat16 if reduced else torch.float32}")

    def add_model(self, model: MultimodalModel, settings: dict[str, Any]) -> None:
        super().add_model(model, settings)
        self.run.average = WeightAverage(model, self.cfg.average_epochs)
        if not self.run.start:
            load_embeddings(model, settings)

    def load(self, split: str, epoch: int, combine: bool) -> MultimodalDataset | None:
        if split != self.cfg.train_subset:
            # fairseq 0.12.2 asks for the validation split also under --disable-validation.
            wanted = not self._whole.dataset.disable_validation
            return self._pairs(split, 0, combine, self.needed_features) if wanted else None
        dataset = self._pairs(
            split, epoch - 1, combine, [self.record.features] if self.record.features else []
        )
        dataset.batch_seed, dataset.stock_batches = self._whole.common.seed, self.cfg.stock_batches
        return dataset

    def search_precision(self, model: MultimodalModel) -> AbstractContextManager[Any]:
        """Validation stays float32, so that its BLEU is the one that fairseq-generate gives."""
        return nullcontext()

    def _pairs(self, split: str, folder: int, combine: bool, specs: list[FeatureSpec]) -> MultimodalDataset:
        dataset = self._load(split, folder, combine, specs)
        if dataset.tgt is None or not len(dataset):
            raise InputError(f"The split `{split}` in {self.cfg.data} has no pairs. Binarise both sides.")
        return dataset


def _checksums(role: str, splits: list[Split], kind: str | None) -> dict[str, str]:
    text = (file for folder, name, combine in splits for file in folder.text_files(name, combine))
    checksums = {f"{role}_data": text_checksum(text)}
    if kind:
        files = (
            folder.features(part) for folder, name, combine in splits for part in folder.parts(name, combine)
        )
        checksums[f"{role}_pictures"] = picture_checksum(files, kind)
    return checksums


def _read_preprocessing(folder: Path, source: str, target: str) -> Preprocessing | None:
    """The folder's record. It serves both directions of a pair, and every pair in the folder."""
    stated = Preprocessing.read(folder)
    if stated is None or not len(base_language(source)) == len(base_language(target)) == 2:
        return stated  # names such as `src` and `tgt` say nothing of the languages
    named = {base_language(stated.source_language), base_language(stated.target_language)}
    if named != {base_language(source), base_language(target)} and len(language_pairs(folder)) == 1:
        raise InputError(
            f"{folder / FILE_NAME} is for {stated.source_language} and {stated.target_language}, but the "
            f"text is {source} and {target}. Correct its languages, or leave them out."
        )
    return replace(stated, source_language=source, target_language=target)


def _check_preprocessing(record: Record, text: MultimodalDataset, folder: DataFolder) -> None:
    """Only a file that was written by hand can be wrong, and raw text may look like anything."""
    if record.preprocessing is None or (folder.path / MANIFEST_NAME).exists():
        return
    lines = range(0, len(text), max(1, len(text) // SAMPLED_LINES))
    sentences = [" ".join(text.source_tokens(line)) for line in lines]
    dictionaries = record.source_dictionary.indices, record.target_dictionary.indices
    if found := list(contradictions(record.preprocessing, sentences, *dictionaries)):
        raise InputError(
            f"Raw text would be prepared otherwise than the training text was: {'; '.join(found)}. Correct "
            f"{folder.path / FILE_NAME}. A key that it leaves out has the value for Multi30k."
        )
