"""The task: translation, with a picture for each line."""

from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary
from fairseq.optim import AMPOptimizer
from fairseq.tasks import FairseqTask, register_task

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.compat.config import whole_config
from mmt_plugin.compat.optimizers import step_unscaled
from mmt_plugin.compat.stock_models import plain_settings
from mmt_plugin.data.pictures import Indices
from mmt_plugin.data.splits import data_folders
from mmt_plugin.errors import InputError
from mmt_plugin.models.interface import interface_of
from mmt_plugin.search.beam import BeamGenerator
from mmt_plugin.search.stock import generator_options
from mmt_plugin.tasks.building import build_model
from mmt_plugin.tasks.command_line import CommandLine
from mmt_plugin.tasks.config import MultimodalTranslationConfig
from mmt_plugin.tasks.decoding import Decoding, cpu_precision
from mmt_plugin.tasks.interactive import InteractiveTask
from mmt_plugin.tasks.training import Training
from mmt_plugin.text.languages import language_pairs
from mmt_plugin.training.allocator import release_now_and_then
from mmt_plugin.training.bleu import ValidationBleu, log_bleu
from mmt_plugin.training.criterion import check_adds_visual_loss, log_mean, with_visual_loss
from mmt_plugin.training.run import TrainingRun

TASK_NAME = "multimodal_translation"


@register_task(TASK_NAME, dataclass=MultimodalTranslationConfig)
class MultimodalTranslationTask(InteractiveTask):
    """Its `job` is `Training` once it has built a new model, and else `Decoding`.

    Models are built before data is loaded, and decide which features it comes with.
    """

    command_line = CommandLine()
    cfg: MultimodalTranslationConfig

    def __init__(self, cfg: MultimodalTranslationConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.job = Decoding(cfg, Record(cfg.source_lang, cfg.target_lang, src_dict, tgt_dict))

    @classmethod
    def setup_task(cls, cfg: MultimodalTranslationConfig, **kwargs: Any) -> "MultimodalTranslationTask":
        folder = data_folders(cfg)[0].path
        if not folder.is_dir():
            raise InputError(f"{folder}: no such data folder. Give the --output of `mmt prepare`.")
        if not (cfg.source_lang and cfg.target_lang):
            cfg.source_lang, cfg.target_lang = _language_pair(folder, cfg.source_lang, cfg.target_lang)
        return super().setup_task(cfg, **kwargs)

    @classmethod
    def load_dictionary(cls, filename: str) -> Dictionary:
        try:
            return super().load_dictionary(filename)
        except Exception as error:  # fairseq raises a bare Exception for a bad encoding
            raise InputError(
                f"{filename} can't be read as a dictionary ({error}). Make the folder with `mmt prepare`."
            ) from None

    # Models

    @property
    def feature_dim(self) -> int:
        """For a model's `build_model`: the size of one vector of its features, or 0."""
        return self.job.record.features.shape[-1] if self.job.record.features else 0

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        settings = plain_settings(cfg)
        architecture = interface_of(settings.setdefault("_name", settings.get("arch")))
        if not from_checkpoint and (whole := whole_config(self.cfg)):
            self.job = Training(self.cfg, self.job.record, whole, architecture)
        self._model = build_model(settings, self)
        self.job.add_model(self._model, settings)
        return self._model

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        criterion = super().build_criterion(cfg, *args, **kwargs)
        if self._model.has_visual_loss and self.cfg.visual_loss_weight:
            check_adds_visual_loss(criterion)
        return criterion

    def state_dict(self) -> dict[str, Any]:
        return self.job.record.to_plain() | (
            {"average": self.job.run.average.to_plain()} if self.job.run else {}
        )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """fairseq calls this for each checkpoint to decode with, just before it builds that model."""
        self.job.add_checkpoint(state_dict)

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        if (dataset := self.job.load(split, epoch, combine)) is not None:
            self.datasets[split] = dataset

    def filter_indices_by_size(
        self, indices: Indices, dataset: Any, max_positions: Any = None, ignore_invalid_inputs: bool = False
    ) -> Indices:
        """Long lines are dropped only on request. In training fairseq would always drop them."""
        whole = whole_config(self.cfg)
        lowered = min(self.max_positions()) < MultimodalTranslationConfig.max_source_positions
        asked = ignore_invalid_inputs and (
            lowered or not whole or whole.dataset.skip_invalid_size_inputs_valid_test
        )
        if not asked and (too_long := dataset.filter_indices_by_size(indices, max_positions)[1]):
            line = min(too_long)
            raise InputError(
                f"Line {line + 1} has {max(dataset.size(line))} tokens, over the limit of {max_positions} "
                "for source and target. Raise --max-source-positions, --max-target-positions or "
                "--max-tokens, or drop such lines with --skip-invalid-size-inputs-valid-test."
            )
        return super().filter_indices_by_size(indices, dataset, max_positions, ignore_invalid_inputs)

    # Training

    @property
    def training_run(self) -> TrainingRun | None:
        return self.job.run

    def begin_epoch(self, epoch: int, model: Any) -> None:
        if self.job.run:
            self.job.run.average.begin_epoch(epoch)

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        if self.job.run:
            self.job.run.average.apply()

    def train_step(
        self, sample: dict[str, Any], model: Any, criterion: Any, *args: Any, **kwargs: Any
    ) -> Any:
        def forward(model: Any, sample: dict[str, Any]) -> Any:
            with cpu_precision(self.cfg.cpu_precision or "auto", model):
                return with_visual_loss(criterion, self.cfg.visual_loss_weight)(model, sample)

        if self.job.run:
            self.job.run.average.undo()
        return super().train_step(sample, model, forward, *args, **kwargs)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if isinstance(optimizer, AMPOptimizer):
            step_unscaled(optimizer)
        else:
            super().optimizer_step(optimizer, model, update_num)
        release_now_and_then(update_num)

    def valid_step(self, sample: dict[str, Any], model: Any, criterion: Any) -> Any:
        loss, size, log = FairseqTask.valid_step(
            self, sample, model, with_visual_loss(criterion, self.cfg.visual_loss_weight)
        )
        if self.cfg.eval_bleu:
            found = self.inference_step(self._valid_generator, [model], sample)
            log |= self._bleu.statistics(found, sample["target"])
        return loss, size, log

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        if self.job.run:
            self.job.run.after_validating(stats)

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        FairseqTask.reduce_metrics(self, logging_outputs, criterion)
        log_mean(logging_outputs, "visual_loss", "sample_size")
        log_bleu(logging_outputs)

    @cached_property
    def _bleu(self) -> ValidationBleu:
        return ValidationBleu(self.cfg, self.job.record, next(iter(self.datasets.values())).tgt)

    @cached_property
    def _valid_generator(self) -> Any:
        return self.build_generator([self._model], self._bleu.search)

    # Decoding

    def build_generator(
        self, models: list[Any], args: Any, extra_gen_cls_kwargs: Any = None, **more: Any
    ) -> Any:
        generator, options = generator_options(args, self.job.record.length_limit)
        stock = super().build_generator(
            models, args, generator, (extra_gen_cls_kwargs or {}) | options, **more
        )
        ours = BeamGenerator.can_replace(stock) and not self.cfg.stock_generator
        return BeamGenerator(stock) if ours else stock

    def inference_step(
        self, generator: Any, models: list[Any], sample: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        with self.job.search_precision(models[0]):
            return super().inference_step(generator, models, sample, *args, **kwargs)


def _language_pair(folder: Path, source: str | None, target: str | None) -> tuple[str, str]:
    pairs = {
        pair for pair in language_pairs(folder) if source in (None, pair[0]) and target in (None, pair[1])
    }
    if len(pairs) != 1:
        found = "several language pairs" if pairs else "no binarised text"
        raise InputError(f"{folder} holds {found}. Run `mmt prepare`, or give -s and -t.")
    source, target = pairs.pop()
    return source, target
