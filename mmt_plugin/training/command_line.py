"""The paper's settings as the defaults of fairseq's programs. A flag that the user gives always wins."""

import json
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY

from mmt_plugin.checkpoint.experiment import defines_weights, section_of
from mmt_plugin.compat.checkpoints import read_checkpoint
from mmt_plugin.compat.devices import default_world_size, keep_world_size
from mmt_plugin.compat.messages import quieten
from mmt_plugin.compat.unsupported import refuse_broken_flags
from mmt_plugin.errors import InputError
from mmt_plugin.training.allocator import keep_freed_memory
from mmt_plugin.training.criterion import CRITERION_NAME
from mmt_plugin.training.optimizer import OPTIMIZER_NAME

METRICS = ("bleu", "loss", "nll_loss", "ppl")
PLATEAU = "reduce_lr_on_plateau"
LEARNT_LIMIT = -1  # as --max-len-b, stands for the checkpoint's own length limit


class PaperDefaults:
    """The task's `CommandLine`."""

    def defaults(self, given: dict[str, Any], program: str) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "distributed_world_size": default_world_size() if program == "train" else 1
        }
        if program in ("generate", "interactive") and not given.keys() & {"max_len_a", "max_len_b"}:
            settings["max_len_b"] = LEARNT_LIMIT
        if program == "interactive":
            return settings
        # A thread reads the next batches ahead; a worker process would have to copy their features over.
        settings |= {"required_batch_size_multiple": 1, "num_workers": 0, "data_buffer_size": 3}
        if "max_tokens" not in given:
            settings["batch_size"] = 64 if program == "train" else 128
        return (
            settings | _training_defaults(given) | _inherited_sizes(given) if program == "train" else settings
        )

    def finish(self, args: Namespace, program: str) -> None:
        quieten()
        refuse_broken_flags(args)
        if program == "train":
            keep_world_size(args)
            _finish_training(args)
        keep_freed_memory()


def _training_defaults(given: dict[str, Any]) -> dict[str, Any]:
    by_bleu = given.get("best_checkpoint_metric", "bleu") == "bleu"
    settings = {
        "criterion": CRITERION_NAME,
        "optimizer": OPTIMIZER_NAME,
        "lr": [4e-4],
        "clip_norm": 1.0,
        "lr_scheduler": PLATEAU,
        "patience": 10,
        "best_checkpoint_metric": "bleu",
        "maximize_best_checkpoint_metric": by_bleu,
        "eval_bleu": by_bleu and "disable_validation" not in given,
        "no_epoch_checkpoints": "keep_last_epochs" not in given,
        "load_checkpoint_on_all_dp_ranks": True,
    }
    if given.get("lr_scheduler", PLATEAU) == PLATEAU:
        settings |= {"lr_shrink": 0.5, "lr_patience": 1}
    return settings


def _inherited_sizes(given: dict[str, Any]) -> dict[str, Any]:
    """Those of the model in --finetune-from-model. Resuming does not need that file."""
    if not given.get("finetune_from_model"):
        return {}
    paths = (
        Path(given["finetune_from_model"]),
        Path(given.get("save_dir", "checkpoints"), "checkpoint_last.pt"),
    )
    path = next((path for path in paths if path.is_file()), None)
    model = section_of(read_checkpoint(path).get("cfg") or {}, "model") if path else {}
    return {name: value for name, value in model.items() if defines_weights(name)}


def _finish_training(args: Namespace) -> None:
    model = ARCH_MODEL_REGISTRY.get(args.arch)
    if not hasattr(model, "default_task"):
        raise InputError(
            f"--task {args.task} trains this plugin's architectures only. Leave --task out for {args.arch}."
        )
    if args.disable_validation and not (args.max_epoch or args.max_update or args.stop_time_hours):
        raise InputError(
            "With --disable-validation training would never stop. Add --max-epoch or --max-update."
        )
    if args.criterion == CRITERION_NAME and args.best_checkpoint_metric not in METRICS:
        raise InputError(
            f"--best-checkpoint-metric is {args.best_checkpoint_metric}. Use one of {', '.join(METRICS)}."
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
