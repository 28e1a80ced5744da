"""The task's job with trained models: to give them their data as they were trained to read it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from fairseq import utils

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.compat.config import whole_config
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.splits import data_folders
from mmt_plugin.errors import InputError
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.models.interface import MultimodalModel
from mmt_plugin.modules.kernels.processor import cpu_has_bfloat16
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.subwords import detect_subwords
from mmt_plugin.training.run import TrainingRun


class Decoding:
    """cfg: the task's. `record` is that of the checkpoint loaded last, with the widest length limit."""

    run: TrainingRun | None = None

    def __init__(self, cfg: Any, record: Record) -> None:
        self.cfg, self.record = cfg, record
        self.needed_features: list[FeatureSpec] = []  # by the models so far, in order to translate
        self._checkpoints = 0
        self._asked_to_allow_missing, self._trained_to_allow_missing = cfg.allow_missing_images, True

    def add_checkpoint(self, task_state: dict[str, Any]) -> None:
        """Take an ensemble's next member. One that fairseq's own task trained has no `task_state`."""
        whole, earlier = whole_config(self.cfg), self.record
        paths = utils.split_paths(whole.common_eval.path) if whole and whole.common_eval.path else []
        name = paths[self._checkpoints] if self._checkpoints < len(paths) else "the checkpoint"
        record = Record.from_plain(task_state, name) if task_state else replace(earlier, masking=None)
        record.check_dictionaries(earlier.source_dictionary, earlier.target_dictionary, name, self.cfg.data)
        # A joined dictionary suits both directions.
        source, target = self.cfg.source_lang, self.cfg.target_lang
        if source != target and (record.source_language, record.target_language) == (target, source):
            raise InputError(f"{name} translates {target} to {source}. Give -s {target} -t {source}.")
        self.add_record(record, name)
        # --bpe joins subwords itself, and an alignment counts them.
        if whole and not (whole.common_eval.post_process or whole.bpe or whole.generation.print_alignment):
            whole.common_eval.post_process = record.subword_kind

    def add_record(self, record: Record, name: str) -> None:
        """Take that of an ensemble's next member, whose dictionaries have been checked."""
        earlier = self.record
        if self._checkpoints:
            forms = {masking.per_word for masking in (record.masking, earlier.masking) if masking}
            other_form = len(forms) > 1 and detect_subwords(record.source_dictionary.symbols)
            if self.cfg.mask_source is None and (record.masking != earlier.masking or other_form):
                raise InputError(
                    f"{name} was trained with another --mask-source than the checkpoints before it, and an "
                    "ensemble reads one source. Use models that were trained alike."
                )
            record.length_limit |= earlier.length_limit
        self.record, self._checkpoints = record, self._checkpoints + 1

    def add_model(self, model: MultimodalModel, settings: dict[str, Any]) -> None:
        if model.translates_with_picture and self.record.features:
            self.needed_features.append(self.record.features)
            self._trained_to_allow_missing &= self.record.allow_missing_images
            self.cfg.allow_missing_images = self._asked_to_allow_missing or self._trained_to_allow_missing

    @cached_property
    def masking(self) -> Masking | None:
        return Masking.chosen(self.cfg.mask_source, self.cfg.source_lang, self.record.masking)

    def load(self, split: str, epoch: int, combine: bool) -> MultimodalDataset | None:
        dataset = self._load(split, 0, combine, self.needed_features)
        if self.masking != self.record.masking:
            dataset.check_masking(split)
        return dataset

    def search_precision(self, model: MultimodalModel) -> AbstractContextManager[Any]:
        return cpu_precision(self.cfg.cpu_precision or "fp32", model)

    def _load(self, split: str, folder: int, combine: bool, specs: list[FeatureSpec]) -> MultimodalDataset:
        dictionaries = self.record.source_dictionary, self.record.target_dictionary
        folders = data_folders(self.cfg)
        dataset = folders[folder % len(folders)].load(split, combine, *dictionaries, specs)
        dataset.masking = self.masking
        return dataset


def uses_bfloat16(precision: object) -> bool:
    """precision: a value of --cpu-precision."""
    return str(precision) == "bf16" or (str(precision) == "auto" and cpu_has_bfloat16())


def cpu_precision(precision: object, model: MultimodalModel) -> AbstractContextManager[Any]:
    """A block in which a model on a CPU multiplies matrices as --cpu-precision says."""
    reduced = uses_bfloat16(precision) and next(model.parameters()).is_cpu
    return torch.autocast("cpu", torch.bfloat16) if reduced else nullcontext()
