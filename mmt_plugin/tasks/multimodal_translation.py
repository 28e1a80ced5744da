"""The task: translation, with a picture for each line."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import Dictionary
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.optim import AMPOptimizer
from fairseq.tasks import FairseqTask, register_task

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.compat.config import whole_config
from mmt_plugin.compat.optimizers import step_unscaled
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import Indices
from mmt_plugin.data.splits import data_folders
from mmt_plugin.errors import InputError
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.modules.kernels.processor import cpu_has_bfloat16
from mmt_plugin.modules.kernels.products import products_in
from mmt_plugin.search.beam import LimitedGenerator, LimitedGeneratorWithAlignment
from mmt_plugin.search.greedy import GreedyGenerator
from mmt_plugin.tasks.beginning import begin_training
from mmt_plugin.tasks.config import MultimodalTranslationConfig
from mmt_plugin.tasks.interactive import InteractiveTask
from mmt_plugin.text.languages import language_pairs
from mmt_plugin.text.length import LengthLimit
from mmt_plugin.text.masking import Masking
from mmt_plugin.training.allocator import release_now_and_then
from mmt_plugin.training.bleu import ValidationBleu, log_bleu
from mmt_plugin.training.command_line import LEARNT_LIMIT, PaperDefaults
from mmt_plugin.training.criterion import check_adds_visual_loss, log_mean, with_visual_loss
from mmt_plugin.training.embeddings import load_embeddings
from mmt_plugin.training.run import TrainingRun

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
        self.training_run: TrainingRun | None = None
        self._has_visual_loss = False
        self._training_batches: Any = None
        self._first_subset = self._told_precision = False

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
        self._has_visual_loss = architecture.has_visual_loss
        if not from_checkpoint and (whole := whole_config(cfg)):
            self.training_run = begin_training(whole, self.cfg, self.record, architecture)
        if architecture.translates_with_picture and self.record.features:
            self.needed_features.append(self.record.features)
        model = super().build_model(cfg, from_checkpoint)
        if self.training_run and not self.training_run.start:
            load_embeddings(model, cfg)
        return model

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        criterion = super().build_criterion(cfg, *args, **kwargs)
        if self._has_visual_loss and self.cfg.visual_loss_weight:
            check_adds_visual_loss(criterion)
        return criterion

    def state_dict(self) -> dict[str, Any]:
        return self.record.to_plain()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """fairseq calls this for each checkpoint to decode with, just before it builds that model."""
        run = whole_config(self.cfg)
        paths = utils.split_paths(run.common_eval.path) if run and run.common_eval.path else []
        name = paths[self._checkpoints_seen] if self._checkpoints_seen < len(paths) else "the checkpoint"
        self._checkpoints_seen += 1
        record = Record.from_plain(state_dict, name) if state_dict else replace(self.record, masking=None)
        record.check_dictionaries(self.src_dict, self.tgt_dict, name, self.cfg.data)
        if self._checkpoints_seen > 1:
            if self.cfg.mask_source is None and record.masking != self.record.masking:
                raise InputError(
                    f"{name} was trained with another --mask-source than the checkpoints before it, and an "
                    "ensemble reads one source. Use models that were trained alike."
                )
            record.length_limit |= self.record.length_limit
        self.record = record

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        run = self.training_run
        training = run is not None and split == self.cfg.train_subset
        if run and run.cfg.dataset.disable_validation and not training:
            return  # fairseq 0.12.2 asks for the validation split all the same
        folders = data_folders(self.cfg)
        folder = folders[(epoch - 1) % len(folders) if split == self.cfg.train_subset else 0]
        specs = [self.record.features] if training and self.record.features else self.needed_features
        dataset = folder.load(split, combine, self.src_dict, self.tgt_dict, specs)
        if run and dataset.tgt is None:
            raise InputError(f"The split `{split}` in {folder.path} has no target side. Binarise both sides.")
        dataset.masking = self._masking()
        if dataset.masking != self.record.masking:
            dataset.check_masking(split)
        if run and training and not self.cfg.stock_batches:
            dataset.batch_seed = run.cfg.common.seed
        self.datasets[split] = dataset

    def _masking(self) -> Masking | None:
        if self.training_run:
            return self.record.masking
        return Masking.chosen(self.cfg.mask_source, self.cfg.source_lang, self.record.masking)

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

    def train_step(
        self, sample: dict[str, Any], model: Any, criterion: Any, *args: Any, **kwargs: Any
    ) -> Any:
        with products_in(self._cpu_products("auto", model)):
            return super().train_step(sample, model, self._whole_loss(criterion), *args, **kwargs)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if isinstance(optimizer, AMPOptimizer):
            step_unscaled(optimizer)
        else:
            super().optimizer_step(optimizer, model, update_num)
        release_now_and_then(update_num)

    def valid_step(self, sample: dict[str, Any], model: Any, criterion: Any) -> Any:
        loss, size, log = FairseqTask.valid_step(self, sample, model, self._whole_loss(criterion))
        if self.cfg.eval_bleu:
            found = [
                best["tokens"] for best, *_ in self.inference_step(self.sequence_generator, [model], sample)
            ]
            log |= self._bleu.statistics(found, sample["target"])
            if self.cfg.eval_bleu_print_samples:
                for name, tokens in (("hypothesis", found[0]), ("reference", sample["target"][0])):
                    logger.info(f"example {name}: {self._bleu.text(tokens, '<unk>')}")
        return loss, size, log

    def _whole_loss(self, criterion: Any) -> Any:
        return (
            with_visual_loss(criterion, self.cfg.visual_loss_weight) if self._has_visual_loss else criterion
        )

    @cached_property
    def _bleu(self) -> ValidationBleu:
        targets = next(iter(self.datasets.values())).tgt
        return ValidationBleu(
            self.tgt_dict,
            self.cfg.eval_bleu_remove_bpe or self.record.subword_kind,
            self.tokenizer.decode if self.tokenizer else str,
            self.cfg.eval_tokenized_bleu,
            [targets[line] for line in range(min(len(targets), 1000))],
        )

    def begin_epoch(self, epoch: int, model: Any) -> None:
        if next(model.parameters()).is_cpu and not self._told_precision:
            logger.info(f"matrix products in {self._cpu_products('auto', model) or torch.float32}")
        self._told_precision = True

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self._first_subset = True

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        if self.training_run and self._first_subset:
            batches = self._training_batches
            self.training_run.history.add(batches.epoch, batches.end_of_epoch(), stats)
        self._first_subset = False

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        FairseqTask.reduce_metrics(self, logging_outputs, criterion)
        log_mean(logging_outputs, "visual_loss", "sample_size")
        log_bleu(logging_outputs)

    # Decoding

    def build_generator(self, models: list[Any], args: Any, extra_gen_cls_kwargs: Any = None) -> Any:
        ratio, offset = getattr(args, "max_len_a", 0), getattr(args, "max_len_b", None)
        if offset is None:
            offset = 200 if ratio else LEARNT_LIMIT  # fairseq's default
        extra = {"limit": self.record.length_limit if offset == LEARNT_LIMIT else LengthLimit(ratio, offset)}
        aligns = getattr(args, "print_alignment", None)
        stock = super().build_generator(
            models,
            args,
            seq_gen_cls=LimitedGeneratorWithAlignment if aligns else LimitedGenerator,
            extra_gen_cls_kwargs=(extra_gen_cls_kwargs or {})
            | extra
            | ({"print_alignment": aligns} if aligns else {}),
        )
        return (
            GreedyGenerator(stock)
            if GreedyGenerator.can_replace(stock) and not self.cfg.stock_generator
            else stock
        )

    def inference_step(
        self, generator: Any, models: list[Any], sample: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        # Validation stays float32, so that its BLEU is the one that fairseq-generate gives.
        with products_in(None if self.training_run else self._cpu_products("fp32", models[0])):
            return super().inference_step(generator, models, sample, *args, **kwargs)

    def _cpu_products(self, default: str, model: Any) -> torch.dtype | None:
        precision = str(self.cfg.cpu_precision or default)
        reduced = precision == "bf16" or (precision == "auto" and cpu_has_bfloat16())
        return torch.bfloat16 if reduced and next(model.parameters()).is_cpu else None


def _language_pair(folder: Path, source: str | None, target: str | None) -> tuple[str, str]:
    pairs = {
        pair for pair in language_pairs(folder) if source in (None, pair[0]) and target in (None, pair[1])
    }
    if len(pairs) != 1:
        found = "several language pairs" if pairs else "no binarised text"
        raise InputError(f"{folder} holds {found}. Run fairseq-preprocess, or give -s and -t.")
    source, target = pairs.pop()
    return source, target
