"""A small checkpoint to share: the weights, averaged if there are several, and what translation needs."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmt_plugin.checkpoint.local_paths import record_without_paths, settings_without_paths
from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path, write_text
from mmt_plugin.overwriting import guard_inputs, protect, reserve_outputs
from mmt_plugin.tasks.multimodal_translation import MultimodalTranslationTask


@dataclass(frozen=True)
class Exported:
    """What `export_checkpoint` wrote."""

    path: Path
    architecture: str
    checkpoints: int
    parameters: int
    size: int  # in bytes


@guard_inputs()
def export_checkpoint(checkpoints: Sequence[PathLike], output: PathLike, *, half: bool = False) -> Exported:
    """Write one checkpoint without optimiser state or local paths, with the mean of the checkpoints' weights.

    half: store the weights in float16. They are still used in float32, but a translation may change.
    """
    if isinstance(checkpoints, str | os.PathLike) or not checkpoints:
        raise TypeError("Give a list of at least one checkpoint.")
    reserve_outputs(output)
    sources = [Checkpoint.read(path) for path in checkpoints]
    for other in sources[1:]:
        _check_alike(sources[0], other)
    weights = _mean_weights(sources, torch.float16 if half else torch.float32)
    latest = max(sources, key=_updates)
    content = io.BytesIO()  # given a path, torch would put the file's name inside
    torch.save(_state(latest, weights), content)
    with atomic_path(output) as temporary:
        size = temporary.write_bytes(content.getvalue())
    parameters = sum(values.numel() for values in weights.values())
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


def _updates(checkpoint: Checkpoint) -> int:
    return (checkpoint.state.get("optimizer_history") or [{}])[-1].get("num_updates", 0)


def _seed(checkpoint: Checkpoint) -> int | None:
    return (checkpoint.state["cfg"].get("common") or {}).get("seed")


def _check_alike(first: Checkpoint, other: Checkpoint) -> None:
    for difference in _differences(first, other):
        raise InputError(
            f"{first.path} and {other.path} can't be averaged: {difference}. Give checkpoints of one run."
        )


def _differences(first: Checkpoint, other: Checkpoint) -> Iterator[str]:
    ours, theirs = first.record, other.record
    if first.architecture != other.architecture:
        yield f"one is {first.architecture} and the other {other.architecture}"
    for side in ("source", "target"):
        if getattr(ours, f"{side}_dictionary").symbols != getattr(theirs, f"{side}_dictionary").symbols:
            yield f"their {side} dictionaries differ"
    for name in sorted(first.weights.keys() | other.weights.keys()):
        sizes = [list(c.weights[name].shape) if name in c.weights else "absent" for c in (first, other)]
        if sizes[0] != sizes[1]:
            yield f"{name} is {sizes[0]} in one and {sizes[1]} in the other"
    if ours.features and theirs.features and ours.features.origin.conflicts_with(theirs.features.origin):
        yield f"their features came from {ours.features.origin} and from {theirs.features.origin}"
    if ours.masking != theirs.masking:
        yield "they were trained with other --mask-source"
    # A run that an earlier release began lacks the checksums that were added since.
    keys = ours.checksums.keys() & theirs.checksums.keys() | {"encoder_embeddings", "decoder_embeddings"}
    if _seed(first) != _seed(other) or any(ours.checksums.get(k) != theirs.checksums.get(k) for k in keys):
        yield "they are from runs with other seeds, data or embeddings, whose mean translates badly"


def _mean_weights(sources: Sequence[Checkpoint], dtype: torch.dtype) -> dict[str, Tensor]:
    weights = {}
    for name, values in sources[0].weights.items():
        if not values.is_floating_point():
            weights[name] = values.clone()
            continue
        total = torch.zeros_like(values, dtype=torch.float64)
        for source in sources:
            total += source.weights[name]
        weights[name] = (total / len(sources)).to(dtype)
        if not weights[name].isfinite().all():
            raise InputError(f"{name} in {sources[0].path} overflows float16. Leave out --half.")
    return weights


def _state(source: Checkpoint, weights: dict[str, Tensor]) -> dict[str, Any]:
    """Built from a list of what is needed, so that nothing else of the run can slip in."""
    cfg, record = source.state["cfg"], record_without_paths(source.record)
    task = {
        **_without_text(cfg["task"]),
        "data": None,
        "source_lang": record.source_language,
        "target_lang": record.target_language,
        "train_subset": "train",
        "dataset_impl": None,
    }
    return {
        "args": None,
        "cfg": {
            "common": {"seed": _seed(source)},
            "model": settings_without_paths(source.model_settings),
            "task": task,
            "criterion": _without_text(cfg.get("criterion") or {}),
        },
        "model": weights,
        "task_state": record.to_plain(),
        # fairseq takes a checkpoint without these for one of its oldest, and fails to upgrade it.
        "optimizer_history": [
            {
                "criterion_name": "",
                "optimizer_name": "",
                "lr_scheduler_state": {},
                "num_updates": _updates(source),
            }
        ],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }


def _without_text(section: Mapping[str, Any]) -> dict[str, Any]:
    """A section's name, numbers and switches. The rest go back to their defaults."""
    return {key: value for key, value in section.items() if key == "_name" or isinstance(value, int | float)}
