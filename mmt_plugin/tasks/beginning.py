"""What a run records of its data before it trains, and the checks that go with that."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from omegaconf import DictConfig

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.splits import DataFolder, data_folders, picture_checksum, text_checksum
from mmt_plugin.errors import InputError
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.text.evidence import contradictions
from mmt_plugin.text.length import LengthLimit
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.preprocessing import FILE_NAME, Preprocessing
from mmt_plugin.training.run import TrainingRun

logger = logging.getLogger(__name__)

SAMPLED_LINES = 5000

Split = tuple[DataFolder, str, bool]  # its folder, its name, and whether `name1`, `name2`, ... belong to it


def begin_training(whole: DictConfig, cfg: Any, record: Record, architecture: Any) -> TrainingRun:
    """Fill in `record` and claim the run's folder. whole: fairseq's config; cfg: the task's."""
    folders, kind = data_folders(cfg), architecture.feature_kind
    dictionaries = record.source_dictionary, record.target_dictionary
    texts = [folder.load(cfg.train_subset, True, *dictionaries, []) for folder in folders]
    if not all(len(text) and text.tgt is not None for text in texts):
        raise InputError(f"The split `{cfg.train_subset}` in {cfg.data} has no pairs. Binarise both sides.")
    sources, targets = (
        np.concatenate([getattr(t, side) for t in texts]) for side in ("src_sizes", "tgt_sizes")
    )
    record.length_limit = LengthLimit.learn(sources - 1, targets - 1)
    record.masking = texts[0].masking = Masking.chosen(cfg.mask_source, cfg.source_lang, None)
    texts[0].check_masking(cfg.train_subset)
    record.preprocessing = _for_this_direction(Preprocessing.read(folders[0].path), record)
    if kind:
        record.features = FeatureSpec.of(folders[0].features(cfg.train_subset), kind)
    record.checksums = _checksums("training", [(folder, cfg.train_subset, True) for folder in folders], kind)
    if not whole.dataset.disable_validation:
        combine = bool(whole.dataset.combine_valid_subsets)
        split = folders[0], whole.dataset.valid_subset.split(",")[0], combine
        record.checksums |= _checksums(
            "validation", [split], kind if architecture.translates_with_picture else None
        )
    run = TrainingRun(whole, record)
    _check_preprocessing(record, texts[0], folders[0])
    logger.info(f"translations may have up to {record.length_limit}")
    return run


def _checksums(role: str, splits: list[Split], kind: str | None) -> dict[str, str]:
    text = (file for folder, name, combine in splits for file in folder.text_files(name, combine))
    checksums = {f"{role}_data": text_checksum(text)}
    if kind:
        files = (
            folder.features(part) for folder, name, combine in splits for part in folder.parts(name, combine)
        )
        checksums[f"{role}_pictures"] = picture_checksum(files, kind)
    return checksums


def _for_this_direction(stated: Preprocessing | None, record: Record) -> Preprocessing | None:
    """fairseq trains either direction from one folder."""
    source, target = record.source_language, record.target_language
    if stated and (stated.target_language, stated.source_language) == (source, target):
        return replace(stated, source_language=source, target_language=target)
    return stated


def _check_preprocessing(record: Record, text: MultimodalDataset, folder: DataFolder) -> None:
    if record.preprocessing is None:
        return
    lines = range(0, len(text), max(1, len(text) // SAMPLED_LINES))
    sentences = [" ".join(text.source_tokens(line)) for line in lines]
    dictionaries = record.source_dictionary.indices, record.target_dictionary.indices
    if found := list(contradictions(record.preprocessing, sentences, *dictionaries)):
        raise InputError(
            f"Raw text would be prepared otherwise than the training text was: {'; '.join(found)}. Correct "
            f"{folder.path / FILE_NAME}. A key that it leaves out has the value for Multi30k."
        )
