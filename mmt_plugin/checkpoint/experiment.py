"""How a run that is starting differs from the one that wrote a checkpoint.

Every setting counts, fairseq's too, unless it is listed here.
"""

import json
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError

# These do not change what is learnt: logging, the machine, which files are kept, and when to stop.
WITHOUT_EFFECT = """
    no_progress_bar log_* aim_* tensorboard_logdir wandb_project azureml_logging reset_logging profile
    suppress_crashes debug_param_names eval_bleu eval_bleu_print_samples no_seed_provided
    user_dir cpu num_workers data_buffer_size empty_cache_freq all_gather_list_size *plasma* dataset_impl
    stock_generator weights allow_missing_images batch_size_valid max_tokens_valid gen_subset
    save_dir restore_file continue_once finetune_from_model reset_* keep_* no_save no_save_optimizer_state
    no_epoch_checkpoints no_last_checkpoints load_checkpoint_on_all_dp_ranks
    max_epoch max_update patience stop_*
""".split()
# These name files, which may move. Their content is compared.
BY_CONTENT = "data source_lang target_lang image_features mask_source *_embed_path".split()
# These may change while a run is unfinished, and apply from then on.
TUNABLE = """
    lr clip_norm weight_decay adam_* momentum optimizer_overrides *dropout label_smoothing visual_loss_*
    batch_size max_tokens update_freq distributed_world_size save_interval* validate_*
    cpu_precision *fp16* amp amp_* min_loss_scale threshold_loss_scale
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


def defines_weights(name: str) -> bool:
    """Whether trained weights need this setting of their model as it was."""
    return not matches(name, ("_name", "*_freeze_embed", *BY_CONTENT, *TUNABLE))


def section_of(config: Config, name: str) -> dict[str, Any]:
    section = config.get(name)
    return vars(section) if isinstance(section, Namespace) else section if isinstance(section, dict) else {}


def starting_files(config: Config) -> dict[str, tuple[str, str]]:
    """The flag and the file that a new run's first weights come from, by the name of their checksum."""
    model, saving = section_of(config, "model"), section_of(config, "checkpoint")
    files = {
        f"{side}_embeddings": (f"--{side}-embed-path", path)
        for side in ("encoder", "decoder")
        if (path := model.get(f"{side}_embed_path"))
    }
    if saving.get("finetune_from_model"):
        files["initial_weights"] = ("--finetune-from-model", saving["finetune_from_model"])
    elif saving.get("reset_optimizer") and (path := restored_file(config)):
        files["initial_weights"] = ("--restore-file", path)
    return files


def restored_file(config: Config) -> str | None:
    """The checkpoint in --restore-file or --continue-once."""
    saving = config["checkpoint"]
    if saving["restore_file"] == "checkpoint_last.pt":
        return saving.get("continue_once")
    return saving["restore_file"].replace(".pt", f"{saving['checkpoint_suffix'] or ''}.pt")


@dataclass(frozen=True)
class Experiment:
    """All that decides a run's result."""

    config: Config
    record: Record

    @property
    def settings(self) -> dict[str, Any]:
        """By the name of their flag."""
        config = self.config
        sections = {name: section_of(config, name) for name in config if name not in UNUSED_IN_TRAINING}
        # An older kind of section, a Namespace, repeats all flags.
        unused = {key for name in UNUSED_IN_TRAINING for key in section_of(config, name)}
        settings: dict[str, Any] = {}
        for name, section in sections.items():
            repeats = unused if isinstance(config[name], Namespace) else ()
            settings |= {key: value for key, value in section.items() if key not in repeats}
        for name in ("model", "criterion", "optimizer", "lr_scheduler"):
            settings["arch" if name == "model" else name] = sections.get(name, {}).get("_name")
        settings["distributed_world_size"] = config.get("distributed_training", {}).get(
            "distributed_world_size"
        )
        # Values that are filled in later, or can be spelt in several ways.
        settings["cpu_precision"] = settings.get("cpu_precision") or "auto"
        settings["eval_bleu_args"] = json.loads(settings.get("eval_bleu_args") or "{}")
        if settings.get("warmup_init_lr") in (0, *settings.get("lr", [])):
            settings["warmup_init_lr"] = -1
        settings.pop("_name", None)
        return settings


class Comparison:
    """The experiment in a checkpoint, `then`, and the one that is starting, `now`."""

    def __init__(self, name: object, then: Experiment, now: Experiment) -> None:
        self.name, self.then, self.now = name, then, now
        old, new = then.settings, now.settings
        self._changes = {
            name: f"--{name.replace('_', '-')} was {old[name]} and is now {value}"
            for name, value in new.items()
            if old.get(name, value) != value and not matches(name, (*WITHOUT_EFFECT, *BY_CONTENT))
        }

    @property
    def tunings(self) -> list[str]:
        return list(self._changes.values())

    def check_weights_fit(self) -> None:
        sizes = ["arch", *filter(defines_weights, section_of(self.now.config, "model"))]
        differences = [self._changes[name] for name in sizes if name in self._changes]
        old = self.then.record.checksums
        for name, (flag, path) in starting_files(self.now.config).items():
            if name != "initial_weights" and self.now.record.checksums.get(name) not in (
                None,
                old.get(name, ""),
            ):
                differences.append(f"its own embeddings would replace those in {flag} {path}")
        cure = "Leave such flags out, and give features like those that it was trained with."
        self._refuse([*differences, *self._feature_differences()], cure)

    def check_same_experiment(self) -> None:
        old, new = self.then.record, self.now.record
        differences = [change for name, change in self._changes.items() if not self._tunable(name)]
        differences += [*self._feature_differences(), *self._start_differences()]
        differences += [problem for name, problem in CONTENTS.items() if self._content_differs(name)]
        if old.masking != new.masking:
            differences.append("--mask-source hides other words")
        cure = "For a new experiment, use another --save-dir. To resume, give the same settings and files."
        self._refuse(differences, cure)

    def _tunable(self, name: str) -> bool:
        saving = self.now.config["checkpoint"]
        if saving["reset_lr_scheduler"] and name in (
            "lr_scheduler",
            *section_of(self.now.config, "lr_scheduler"),
        ):
            return name != "maximize_best_checkpoint_metric"
        return matches(name, TUNABLE) and not (
            saving["best_checkpoint_metric"] == "loss" and matches(name, IN_THE_LOSS)
        )

    def _content_differs(self, name: str) -> bool:
        """A file that is gone has no checksum, and is not needed."""
        old, new = (experiment.record.checksums.get(name) for experiment in (self.then, self.now))
        return bool(old and new and old != new)

    def _feature_differences(self) -> Iterator[str]:
        old, new = self.then.record.features, self.now.record.features
        if old and new and old.kind == new.kind:
            if old.shape != new.shape:
                yield f"its features were of size {list(old.shape)}, and these are {list(new.shape)}"
            if old.origin.conflicts_with(new.origin):
                yield f"its features came from {old.origin}, and these from {new.origin}"

    def _start_differences(self) -> Iterator[str]:
        old, new = starting_files(self.then.config), starting_files(self.now.config)
        for name in {**old, **new}:
            what, given = name.partition("_")[2], " ".join(new.get(name) or old[name])
            if name == "initial_weights" and name not in new and restored_file(self.now.config):
                continue  # fairseq takes only one checkpoint to start from
            if name not in new:
                yield f"it started from the {what} in {given}, which is now left out"
            elif name not in old:
                yield f"it started from random {what}, not from {given}"
            elif self._content_differs(name):
                yield f"the {what} in {given} are not those that it started from"

    def _refuse(self, differences: list[str], cure: str) -> None:
        if differences:
            raise InputError(f"{self.name} belongs to another experiment: {'; '.join(differences)}. {cure}")
