"""The task: translation, with a picture for each line."""

import logging
import os
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import Dictionary
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import FairseqTask, register_task

from mmt_plugin.compat.config import whole_config
from mmt_plugin.errors import InputError
from mmt_plugin.modules.kernels.processor import cpu_has_bfloat16
from mmt_plugin.modules.kernels.products import products_in
from mmt_plugin.tasks.config import MultimodalTranslationConfig
from mmt_plugin.tasks.dataset import MultimodalDataset
from mmt_plugin.tasks.greedy import GreedyGenerator
from mmt_plugin.tasks.interactive import InteractiveTask
from mmt_plugin.tasks.pictures import Indices
from mmt_plugin.tasks.splits import data_folders, training_checksum
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subwords import detect_subwords
from mmt_plugin.training.allocator import release_now_and_then
from mmt_plugin.training.bleu import log_bleu
from mmt_plugin.training.command_line import PaperDefaults
from mmt_plugin.training.embeddings import embedding_checksums, load_embeddings
from mmt_plugin.training.experiment import take_over_from_checkpoint
from mmt_plugin.training.history import History
from mmt_plugin.training.record import FeatureSpec, Record

logger = logging.getLogger(__name__)

TASK_NAME = "multimodal_translation"


@register_task(TASK_NAME, dataclass=MultimodalTranslationConfig)
class MultimodalTranslationTask(InteractiveTask):
    """Models are built before data is loaded, and decide which features it comes with."""

    command_line = PaperDefaults()
    cfg: MultimodalTranslationConfig

    def __init__(self, cfg: MultimodalTranslationConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.record = Record(cfg.source_lang, cfg.target_lang, src_dict, tgt_dict)  # of the model built last
        self.needed_features: list[FeatureSpec] = []  # by the models built so far, in order to translate
        self._checkpoints_seen = 0
        self._run: Any = None  # the whole config, in training
        self._history: History | None = None
        self._training_batches: Any = None
        self._first_subset = False

    @classmethod
    def setup_task(cls, cfg: MultimodalTranslationConfig, **kwargs: Any) -> "MultimodalTranslationTask":
        folder = data_folders(cfg)[0].path
        if not folder.is_dir():
            raise InputError(f"{folder}: no such data folder. Give the --destdir of fairseq-preprocess.")
        if not (cfg.source_lang and cfg.target_lang):
            cfg.source_lang, cfg.target_lang = _language_pair(folder, cfg.source_lang, cfg.target_lang)
        return super().setup_task(cfg, **kwargs)

    @classmethod
    def load_dictionary(cls, filename: str) -> Dictionary:
        try:
            return super().load_dictionary(filename)
        except Exception as error:  # fairseq raises a bare Exception for a bad encoding
            raise InputError(
                f"{filename} can't be read as a dictionary ({error}). Run fairseq-preprocess."
            ) from None

    # Models

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        architecture = ARCH_MODEL_REGISTRY[getattr(cfg, "_name", None) or cfg.arch]
        if not hasattr(architecture, "default_task"):  # a stock model in an ensemble
            return super().build_model(cfg, from_checkpoint)
        has_weights = from_checkpoint or self._begin_training(cfg, architecture.feature_kind)
        if architecture.translates_with_picture and self.record.features:
            self.needed_features.append(self.record.features)
        model = super().build_model(cfg, from_checkpoint)
        if not has_weights:
            load_embeddings(model, cfg)
        return model

    def _begin_training(self, cfg: Any, feature_kind: str | None) -> bool:
        """Fill in the record. Returns whether the weights are going to come from a checkpoint."""
        record, folder = self.record, data_folders(self.cfg)[0]
        record.checksums = {"training_data": training_checksum(self.cfg), **embedding_checksums(cfg)}
        if feature_kind:
            record.features = FeatureSpec.of(folder.features(self.cfg.train_subset), feature_kind)
        record.preprocessing = Preprocessing.read(folder.path)
        record.masking = self._masking()
        if self.cfg.eval_bleu_remove_bpe is None:
            stated = record.preprocessing.subword_kind if record.preprocessing else None
            self.cfg.eval_bleu_remove_bpe = stated or detect_subwords(self.tgt_dict.symbols)
        self._run = whole_config(cfg)
        return self._run is not None and take_over_from_checkpoint(self._run, record)

    def state_dict(self) -> dict[str, Any]:
        return self.record.to_plain()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """fairseq calls this for each checkpoint to decode with, just before it builds that model."""
        run = whole_config(self.cfg)
        paths = utils.split_paths(run.common_eval.path) if run and run.common_eval.path else []
        name = paths[self._checkpoints_seen] if self._checkpoints_seen < len(paths) else "the checkpoint"
        self._checkpoints_seen += 1
        if state_dict:
            record = Record.from_plain(state_dict, name)
            record.check_dictionaries(self.src_dict, self.tgt_dict, name, self.cfg.data)
            self.record = record

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        training = self._run is not None and split == self.cfg.train_subset
        if self._run is not None and self._run.dataset.disable_validation and not training:
            return  # fairseq 0.12.2 asks for the validation split all the same
        folders = data_folders(self.cfg)
        folder = folders[(epoch - 1) % len(folders) if split == self.cfg.train_subset else 0]
        specs = [self.record.features] if training and self.record.features else self.needed_features
        dataset = folder.load(split, combine, self.src_dict, self.tgt_dict, specs)
        if self._run is not None and dataset.tgt is None:
            raise InputError(f"The split `{split}` in {folder.path} has no target side. Binarise both sides.")
        dataset.masking = self._masking()
        if training and not self.cfg.stock_batches:
            dataset.batch_seed = self._run.common.seed
        self.datasets[split] = dataset

    def _masking(self) -> Masking | None:
        if self.cfg.mask_source is None:
            return self.record.masking
        return (
            None
            if self.cfg.mask_source == "none"
            else Masking.parse(self.cfg.mask_source, self.cfg.source_lang)
        )

    def get_batch_iterator(self, dataset: MultimodalDataset, *args: Any, **kwargs: Any) -> Any:
        batches = super().get_batch_iterator(dataset, *args, **kwargs)
        if "grouped_shuffling" in kwargs:  # given for training only; one data set may serve validation too
            self._training_batches = batches
        return batches

    def filter_indices_by_size(
        self, indices: Indices, dataset: Any, max_positions: Any = None, ignore_invalid_inputs: bool = False
    ) -> Indices:
        if not ignore_invalid_inputs and (
            too_long := dataset.filter_indices_by_size(indices, max_positions)[1]
        ):
            line = min(too_long)
            raise InputError(
                f"Line {line + 1} has {max(dataset.size(line))} tokens, over the limit of {max_positions} "
                "for source and target. Raise --max-source-positions and --max-target-positions."
            )
        return super().filter_indices_by_size(indices, dataset, max_positions, ignore_invalid_inputs)

    # Training

    def after_loading(self, trainer: Any) -> None:
        self._history = History(trainer, self.record.history)
        if self._history.resume():
            raise SystemExit(0)  # fairseq's loop looks at its limits only after training some more
        if not trainer.cuda:
            logger.info(
                f"matrix products in {self._cpu_products('auto', trainer.get_model()) or torch.float32}"
            )

    def after_saving(self, trainer: Any) -> None:
        if self._history:
            self._history.write()

    def train_step(self, sample: dict[str, Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        with products_in(self._cpu_products("auto", model)):
            return super().train_step(sample, model, *args, **kwargs)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        super().optimizer_step(optimizer, model, update_num)
        release_now_and_then(update_num)

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self._first_subset = True

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        if self._history and self._first_subset:
            self._history.add(self._training_batches.epoch, self._training_batches.end_of_epoch(), stats)
        self._first_subset = False

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        FairseqTask.reduce_metrics(self, logging_outputs, criterion)
        log_bleu(logging_outputs)

    # Decoding

    def build_generator(self, models: list[Any], args: Any, *more: Any, **kwargs: Any) -> Any:
        stock = super().build_generator(models, args, *more, **kwargs)
        return (
            GreedyGenerator(stock)
            if GreedyGenerator.can_replace(stock) and not self.cfg.stock_generator
            else stock
        )

    def inference_step(
        self, generator: Any, models: list[Any], sample: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        # Validation stays float32, so that its BLEU is the one that fairseq-generate gives.
        with products_in(None if self._run is not None else self._cpu_products("fp32", models[0])):
            return super().inference_step(generator, models, sample, *args, **kwargs)

    def _cpu_products(self, default: str, model: Any) -> torch.dtype | None:
        precision = str(self.cfg.cpu_precision or default)
        reduced = precision == "bf16" or (precision == "auto" and cpu_has_bfloat16())
        return torch.bfloat16 if reduced and next(model.parameters()).is_cpu else None


def _language_pair(folder: Path, source: str | None, target: str | None) -> tuple[str, str]:
    """fairseq's own guess takes any file with a hyphen in its name, such as train.resnet-50.h5."""
    names = (name.split(".") for name in os.listdir(folder))
    pairs = {tuple(name[1].split("-")) for name in names if len(name) > 2 and name[2] in name[1].split("-")}
    pairs = {
        pair for pair in pairs if len(pair) == 2 and source in (None, pair[0]) and target in (None, pair[1])
    }
    if len(pairs) != 1:
        found = "several language pairs" if pairs else "no binarised text"
        raise InputError(f"{folder} holds {found}. Run fairseq-preprocess, or give -s and -t.")
    source, target = pairs.pop()
    return source, target
