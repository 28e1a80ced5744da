"""A small checkpoint to share: the weights, averaged if there are several, and what translation needs."""

import io
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmt_plugin.checkpoint.experiment import Comparison, Experiment, section_of
from mmt_plugin.checkpoint.local_paths import record_without_paths
from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path, write_text
from mmt_plugin.inference.decoding import checkpoint_interface
from mmt_plugin.overwriting import guard_inputs, protect, reserve_outputs
from mmt_plugin.tasks.multimodal_translation import MultimodalTranslationTask

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    """What `export_checkpoint` wrote."""

    path: Path
    architecture: str
    checkpoints: int
    parameters: int
    size: int  # in bytes


@guard_inputs()
def export_checkpoint(
    checkpoints: Sequence[PathLike], output: PathLike, *, half: bool = False, user_dir: PathLike | None = None
) -> Exported:
    """Write one checkpoint without optimiser state or local paths, with the mean of the checkpoints' weights.

    half: store the weights in float16. They are still used in float32, but a translation may change.
    user_dir: the folder with the code of a model of your own.
    """
    if isinstance(checkpoints, str | os.PathLike) or not checkpoints:
        raise TypeError("Give a list of at least one checkpoint.")
    reserve_outputs(output)
    sources = [Checkpoint.read(path, user_dir) for path in checkpoints]
    vectors = tuple(checkpoint_interface(sources[0]).pretrained_embeddings)
    for other in sources[1:]:
        differences = Comparison(sources[0].experiment(vectors), other.experiment(vectors)).of_run()
        if any(a != b for a, b in zip(sources[0].record.history, other.record.history, strict=False)):
            differences.append("their validation histories differ")
        if differences:
            raise InputError(
                f"{sources[0].path} and {other.path} can't be averaged: {'; '.join(differences)}. "
                "Give checkpoints of one run."
            )
    weights = _mean_weights(sources, torch.float16 if half else torch.float32)
    latest = max(sources, key=lambda source: source.updates)
    content = io.BytesIO()  # given a path, torch would put the file's name inside
    torch.save(_state(latest, _model_settings(latest.experiment(vectors)), weights), content)
    with atomic_path(output) as temporary:
        size = temporary.write_bytes(content.getvalue())
    parameters = sum(values.numel() for values in set(weights.values()))
    return Exported(Path(output), latest.architecture, len(sources), parameters, size)


def export_dictionaries(checkpoint: PathLike, folder: PathLike) -> list[Path]:
    """Write a checkpoint's dict.SOURCE.txt and dict.TARGET.txt, which fairseq's programs want as files."""
    record = Checkpoint.read(checkpoint).record
    sides = {
        record.source_language: record.source_dictionary,
        record.target_language: record.target_dictionary,
    }
    missing, paths = {}, []
    for language, dictionary in sides.items():
        if "/" in language or "\0" in language:
            raise InputError(
                f"{checkpoint} gives {language!r} as a language, which can't be in a file's name."
            )
        paths.append(path := Path(folder, f"dict.{language}.txt"))
        if not path.exists():
            dictionary.save(text := io.StringIO())
            missing[path] = text.getvalue()
        elif MultimodalTranslationTask.load_dictionary(str(path)).symbols != dictionary.symbols:
            raise InputError(f"{path} is another dictionary, and would be lost. Give another folder.")
    for path, content in missing.items():
        write_text(path, content)
    protect(*paths)
    return paths


def _mean_weights(sources: Sequence[Checkpoint], dtype: torch.dtype) -> dict[str, Tensor]:
    """Equal matrices, such as shared embeddings, are one tensor, which torch stores once."""
    shapes = [{name: values.shape for name, values in source.weights.items()} for source in sources]
    for source, other in zip(sources, shapes, strict=True):
        if odd := sorted(other.items() ^ shapes[0].items()):
            raise InputError(
                f"{sources[0].path} and {source.path} can't be averaged: {odd[0][0]} differs in size."
            )
    weights: dict[str, Tensor] = {}
    for name, values in sources[0].weights.items():
        mean = values.clone()
        if values.is_floating_point():
            mean = torch.stack([source.weights[name].double() for source in sources]).mean(0).to(dtype)
        if not mean.isfinite().all():
            raise InputError(f"{name} in {sources[0].path} overflows float16. Leave out --half.")
        weights[name] = next((same for same in weights.values() if mean.dim() > 1 and same.equal(mean)), mean)
    return weights


def _model_settings(experiment: Experiment) -> dict[str, Any]:
    """All that building the model may need. Its vector files are not needed."""
    own = experiment.own_settings("model")
    for name, value in own.items():
        if isinstance(value, str) and os.path.isabs(value) and name not in experiment.vector_settings:
            logger.warning(f"The model's setting {name} stays in the export, with the path {value}.")
    # fairseq's older models also read the task's limits and the criterion's name from their settings.
    model, task = (section_of(experiment.config, name) for name in ("model", "task"))
    settings = {name: model[name] for name in (*_without_text(task), "criterion") if name in model} | own
    return settings | {name: None for name in experiment.vector_settings if name in settings}


def _state(source: Checkpoint, model: dict[str, Any], weights: dict[str, Tensor]) -> dict[str, Any]:
    """Built from a list of what is needed, so that nothing else of the run can slip in."""
    cfg, record = source.state["cfg"], record_without_paths(source.record)
    task = {
        **_without_text(cfg["task"]),
        **{name: value for name, value in cfg["task"].items() if name.startswith("eval_bleu")},
        "data": None,
        "source_lang": record.source_language,
        "target_lang": record.target_language,
        "train_subset": "train",
        "dataset_impl": None,
    }
    return {
        "args": None,
        "cfg": {
            "common": {"seed": section_of(cfg, "common").get("seed")},
            "model": model,
            "task": task,
            "criterion": _without_text(section_of(cfg, "criterion")),
        },
        "model": weights,
        "task_state": record.to_plain(),
        # fairseq takes a checkpoint without these for one of its oldest, and fails to upgrade it.
        "optimizer_history": [
            {
                "criterion_name": "",
                "optimizer_name": "",
                "lr_scheduler_state": {},
                "num_updates": source.updates,
            }
        ],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }


def _without_text(section: Mapping[str, Any]) -> dict[str, Any]:
    """A section's name, numbers and switches. The rest go back to their defaults."""
    return {key: value for key, value in section.items() if key == "_name" or isinstance(value, int | float)}
