"""How two runs differ: one that is starting from the one in a checkpoint, or two checkpoints.

Every setting counts, fairseq's too, unless it is listed here.
"""

import json
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from mmt_plugin.checkpoint.record import Record

# These do not change what is learnt: logging, the machine, which files are kept, and when to stop.
WITHOUT_EFFECT = """
    no_progress_bar log_* aim_* tensorboard_logdir wandb_project azureml_logging reset_logging profile
    suppress_crashes debug_param_names eval_bleu eval_bleu_print_samples no_seed_provided
    user_dir cpu num_workers data_buffer_size empty_cache_freq all_gather_list_size *plasma* dataset_impl
    stock_generator weights allow_missing_images batch_size_valid max_tokens_valid gen_subset
    save_dir restore_file continue_once finetune_from_model reset_* keep_* no_save no_save_optimizer_state
    no_epoch_checkpoints no_last_checkpoints load_checkpoint_on_all_dp_ranks
    max_epoch max_update patience stop_* skip_invalid_size_inputs_valid_test
""".split()
# These name files, which may move. Their content is compared.
BY_CONTENT = "data source_lang target_lang image_features mask_source".split()
# These may change while a run is unfinished, and apply from then on.
TUNABLE = """
    lr clip_norm weight_decay adam_* momentum optimizer_overrides *dropout* *layerdrop label_smoothing
    visual_loss_* consistency_weight batch_size max_tokens update_freq distributed_world_size save_interval*
    validate_* cpu_precision *fp16* amp amp_* min_loss_scale threshold_loss_scale
""".split()
# ... but not where the loss chooses the best checkpoint, since they redefine it.
IN_THE_LOSS = ("label_smoothing", "visual_loss_*")
UNUSED_IN_TRAINING = (
    "generation",
    "common_eval",
    "eval_lm",
    "interactive",
    "scoring",
    "distributed_training",
)
CONTENTS = {
    "training_data": "the training sentences differ",
    "validation_data": "the validation sentences differ",
    "training_pictures": "the training pictures or their order differ",
    "validation_pictures": "the validation pictures or their order differ",
}

Config = Mapping[str, Any]  # fairseq's, by section


def matches(name: str, patterns: Any) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def section_of(config: Config, name: str) -> dict[str, Any]:
    section = config.get(name)
    return vars(section) if isinstance(section, Namespace) else section if isinstance(section, dict) else {}


@dataclass(frozen=True)
class Experiment:
    """All that decides a run's result. vector_settings: its model's settings that name word vectors."""

    config: Config
    record: Record
    vector_settings: tuple[str, ...]

    @property
    def saving(self) -> dict[str, Any]:
        """fairseq's settings for checkpoints. An export has none."""
        return section_of(self.config, "checkpoint")

    @property
    def settings(self) -> dict[str, Any]:
        """By the name of their flag."""
        settings: dict[str, Any] = {}
        for name in sorted(self.config.keys() - set(UNUSED_IN_TRAINING)):
            settings |= self.own_settings(name)
        for name in ("model", "criterion", "optimizer", "lr_scheduler"):
            if kind := section_of(self.config, name).get("_name"):
                settings["arch" if name == "model" else name] = kind
        if processes := section_of(self.config, "distributed_training").get("distributed_world_size"):
            settings["distributed_world_size"] = processes
        # Values that are filled in later, or can be spelt in several ways.
        settings["cpu_precision"] = settings.get("cpu_precision") or "auto"
        if "eval_bleu_args" in settings:
            settings["eval_bleu_args"] = json.loads(settings["eval_bleu_args"])
        if settings.get("warmup_init_lr") in (0, *settings.get("lr", [])):
            settings["warmup_init_lr"] = -1
        return {
            name: value for name, value in settings.items() if name not in ("_name", *self.vector_settings)
        }

    def own_settings(self, name: str) -> dict[str, Any]:
        """A section's. One of fairseq's older kind, which has an `arch`, repeats all the others."""
        section = section_of(self.config, name)
        if "arch" not in section:
            return section
        others = {
            key
            for part in self.config.values()
            if isinstance(part, dict) and "arch" not in part
            for key in part
        }
        return {key: value for key, value in section.items() if key not in others | self.config.keys()}

    @property
    def sizes(self) -> dict[str, Any]:
        """The model's settings that its trained weights need as they were."""
        own = self.own_settings("model")
        free = ["_name", "arch", "*_freeze_embed", *self.vector_settings, *TUNABLE, *WITHOUT_EFFECT]
        if not (own.get("encoder_learned_pos") or own.get("decoder_learned_pos")):
            free.append("max_*_positions")
        return {name: value for name, value in own.items() if not matches(name, free)}

    @property
    def starting_files(self) -> dict[str, tuple[str, str]]:
        """The flag and the file that a new run's first weights come from, by the name of their checksum."""
        model = section_of(self.config, "model")
        files = {
            f"{name.removesuffix('_embed_path')}_embeddings": (_flag(name), model[name])
            for name in self.vector_settings
            if model.get(name)
        }
        if path := self.saving.get("finetune_from_model"):
            files["initial_weights"] = ("--finetune-from-model", path)
        elif self.saving.get("reset_optimizer") and (path := self.restored_file):
            files["initial_weights"] = ("--restore-file", path)
        return files

    @property
    def restored_file(self) -> str | None:
        """The checkpoint in --restore-file or --continue-once."""
        if self.saving.get("restore_file", "checkpoint_last.pt") == "checkpoint_last.pt":
            return self.saving.get("continue_once")
        return self.saving["restore_file"].replace(".pt", f"{self.saving['checkpoint_suffix'] or ''}.pt")


class Comparison:
    """An earlier experiment, `then`, and a later one, `now`. Each difference is a phrase."""

    def __init__(self, then: Experiment, now: Experiment) -> None:
        self.then, self.now = then, now
        old, new = then.settings, now.settings
        if all("arch" in section_of(experiment.config, "model") for experiment in (then, now)):
            # fairseq's older models store a flag only if it was given.
            old |= {name: None for name, value in now.sizes.items() if value and name not in old}
            new |= {name: None for name, value in then.sizes.items() if value and name not in new}
        self.changes = {
            name: f"{_flag(name)} was {old[name]} and is now {value}"
            for name, value in sorted(new.items())
            if old.get(name, value) != value and not matches(name, (*WITHOUT_EFFECT, *BY_CONTENT))
        }

    def of_weights(self) -> list[str]:
        """What keeps the earlier weights from being the start of the later run."""
        differences = [self.changes[name] for name in ("arch", *self.now.sizes) if name in self.changes]
        old, new = self.then.record.checksums, self.now.record.checksums
        for name, (flag, path) in self.now.starting_files.items():
            if name != "initial_weights" and new.get(name) not in (None, old.get(name, "")):
                differences.append(f"its own embeddings would replace those in {flag} {path}")
        return [*differences, *self._of_inputs()]

    def of_run(self) -> list[str]:
        """What keeps the two from being parts of one run."""
        differences = [change for name, change in self.changes.items() if not self._tunable(name)]
        differences += [*self._of_inputs(), *self._of_starts()]
        differences += [problem for name, problem in CONTENTS.items() if self._content_differs(name)]
        if self.then.record.masking != self.now.record.masking:
            differences.append("--mask-source hides other words")
        return differences

    def _tunable(self, name: str) -> bool:
        saving, schedule = self.now.saving, ("lr_scheduler", *self.now.own_settings("lr_scheduler"))
        if saving.get("reset_lr_scheduler") and name in schedule:
            return name != "maximize_best_checkpoint_metric"
        redefines_metric = saving.get("best_checkpoint_metric") == "loss" and matches(name, IN_THE_LOSS)
        return matches(name, TUNABLE) and not redefines_metric

    def _content_differs(self, name: str) -> bool:
        """A file that is gone has no checksum, and is not needed."""
        old, new = (experiment.record.checksums.get(name) for experiment in (self.then, self.now))
        return bool(old and new and old != new)

    def _of_inputs(self) -> Iterator[str]:
        old, new = self.then.record, self.now.record
        if difference := old.dictionary_difference(new.source_dictionary, new.target_dictionary):
            yield difference
        if old.features and new.features and old.features.kind == new.features.kind:
            if old.features.shape != new.features.shape:
                sizes = list(old.features.shape), list(new.features.shape)
                yield f"its features were of size {sizes[0]}, and these are {sizes[1]}"
            if old.features.origin.conflicts_with(new.features.origin):
                yield f"its features came from {old.features.origin}, and these from {new.features.origin}"

    def _of_starts(self) -> Iterator[str]:
        # An export has the checksums of its vector files, and not their names.
        old, new = (
            {name: "a file" for name in experiment.record.checksums if name.endswith("_embeddings")}
            | {name: " ".join(given) for name, given in experiment.starting_files.items()}
            for experiment in (self.then, self.now)
        )
        for name, given in (old | new).items():
            what = name.rpartition("_")[2]
            if name == "initial_weights" and (
                not (self.then.saving and self.now.saving) or (name not in new and self.now.restored_file)
            ):
                continue  # fairseq takes only one checkpoint to start from, and an export names none
            if name not in new:
                yield f"it started from the {what} in {given}, which is now left out"
            elif name not in old:
                yield f"it started from random {what}, not from {given}"
            elif self._content_differs(name):
                yield f"the {what} in {given} are not those that it started from"


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
