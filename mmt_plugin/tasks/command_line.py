"""The defaults of fairseq's programs under our task. A flag that the user gives always wins."""

import dataclasses
import json
import math
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.registry import REGISTRIES

from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.compat.devices import default_world_size, keep_world_size
from mmt_plugin.compat.messages import quieten
from mmt_plugin.compat.unsupported import refuse_broken_flags
from mmt_plugin.errors import InputError
from mmt_plugin.models.interface import MultimodalModel, interface_of
from mmt_plugin.search.stock import LEARNT_LIMIT
from mmt_plugin.training.allocator import keep_freed_memory
from mmt_plugin.training.corpus import TO_BE_SCALED, Scaled
from mmt_plugin.training.criterion import CRITERION_NAME

METRICS = ("bleu", "loss", "nll_loss", "ppl")


class CommandLine:
    """What `compat.arguments` asks of a task."""

    not_inherited = ("mask_source", "cpu_precision")  # the mask comes from the checkpoint's record

    def brought_by(self, architecture: str) -> bool:
        model = ARCH_MODEL_REGISTRY.get(architecture, object)
        return issubclass(model, MultimodalModel) or bool(getattr(model, "feature_kind", None))

    def defaults(self, given: dict[str, Any], program: str) -> dict[str, Any]:
        settings: dict[str, Any] = {"distributed_world_size": 1}
        if program != "interactive":
            # A thread reads the next batches ahead; a worker process would have to copy their features over.
            settings |= {"required_batch_size_multiple": 1, "num_workers": 0, "data_buffer_size": 3}
        if program == "train":
            return settings | _training_defaults(given)
        if program != "validate" and not given.keys() & {"max_len_a", "max_len_b"}:
            settings["max_len_b"] = LEARNT_LIMIT
        if program != "interactive" and "max_tokens" not in given:
            settings["batch_size"] = 128
        return settings

    def finish(self, args: Namespace, program: str) -> None:
        quieten()
        refuse_broken_flags(args)
        if program == "train":
            keep_world_size(args)
            _finish_training(args)
        keep_freed_memory()


def _training_defaults(given: dict[str, Any]) -> dict[str, Any]:
    if "arch" not in given:
        raise InputError("Name the model to train in --arch, such as nmt_gru or transformer.")
    model = interface_of(given["arch"])
    by_bleu = given.get("best_checkpoint_metric", "bleu") == "bleu"
    settings = {
        "criterion": CRITERION_NAME,
        "best_checkpoint_metric": "bleu",
        "maximize_best_checkpoint_metric": by_bleu,
        "eval_bleu": by_bleu and "disable_validation" not in given,
        "no_epoch_checkpoints": "keep_last_epochs" not in given,
        "distributed_world_size": default_world_size(),
        "load_checkpoint_on_all_dp_ranks": True,
    }
    recipe = _overridden(dict(MultimodalModel.training_defaults), model.training_defaults)
    chosen = {name: value for name, value in _overridden(recipe, given).items() if name not in given}
    chosen |= {name: TO_BE_SCALED for name, value in chosen.items() if isinstance(value, Scaled)}
    return settings | chosen | _inherited_sizes(given, model)


def _overridden(recipe: dict[str, Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe with other choices. A schedule's settings go with it, but for the rate and the warm-up."""
    unwanted = {"batch_size", "max_tokens"} if choices.keys() & {"batch_size", "max_tokens"} else set()
    schedule = recipe["lr_scheduler"]
    config = REGISTRIES["lr_scheduler"]["dataclass_registry"].get(schedule)
    if config and choices.get("lr_scheduler", schedule) != schedule:
        unwanted |= {field.name for field in dataclasses.fields(config)} - {"lr", "warmup_updates"}
    return {name: value for name, value in recipe.items() if name not in unwanted} | dict(choices)


def _inherited_sizes(given: dict[str, Any], model: type[MultimodalModel]) -> dict[str, Any]:
    """Those of the model in --finetune-from-model. Resuming does not need that file."""
    if not given.get("finetune_from_model"):
        return {}
    paths = (
        Path(given["finetune_from_model"]),
        Path(given.get("save_dir", "checkpoints"), "checkpoint_last.pt"),
    )
    path = next((path for path in paths if path.is_file()), None)
    return Checkpoint.read(path).experiment(tuple(model.pretrained_embeddings)).sizes if path else {}


def _finish_training(args: Namespace) -> None:
    if args.disable_validation and not (args.max_epoch or args.max_update or args.stop_time_hours):
        raise InputError(
            "With --disable-validation training would never stop. Add --max-epoch or --max-update."
        )
    if args.criterion == CRITERION_NAME and args.best_checkpoint_metric not in METRICS:
        raise InputError(
            f"--best-checkpoint-metric is {args.best_checkpoint_metric}. Use one of {', '.join(METRICS)}."
        )
    if args.average_epochs < 1:
        raise InputError(
            f"--average-epochs is {args.average_epochs}. It must be at least 1, which turns averaging off."
        )
    if not 0 <= args.visual_loss_weight < math.inf:
        raise InputError(f"--visual-loss-weight is {args.visual_loss_weight}. It must be 0 or more.")
    try:
        search = {"beam": 1, **json.loads(args.eval_bleu_args)}
    except (TypeError, ValueError):
        raise InputError(
            f"--eval-bleu-args is {args.eval_bleu_args}. Give JSON, such as '{{\"beam\": 5}}'."
        ) from None
    args.eval_bleu_args = json.dumps(search)
    args.eval_tokenized_bleu = args.eval_tokenized_bleu or args.eval_bleu_detok == "space"
