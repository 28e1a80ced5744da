"""The folder that keeps a probe's translations."""

import re
from collections.abc import Sequence
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, creating, write_text
from mmt_plugin.inference.probe.findings import WHOLE_SOURCE, Condition
from mmt_plugin.overwriting import reserve_outputs

_OURS = re.compile(r"[\w-]+\.(right|shuffled-\d+|none)\.txt")


class TranslationFiles:
    """One file for each mask and choice of pictures. Making it checks the folder, before the slow work."""

    def __init__(self, folder: PathLike, masks: Sequence[str], shuffles: int) -> None:
        choices = ["right", *(f"shuffled-{number}" for number in range(1, shuffles + 1)), "none"]
        self._paths = [
            [Path(folder, f"{_label(mask, number)}.{choice}.txt") for choice in choices]
            for number, mask in enumerate(masks, 1)
        ]
        paths = {path for group in self._paths for path in group}
        with creating(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
        if stale := sorted(p for p in Path(folder).iterdir() if _OURS.fullmatch(p.name) and p not in paths):
            raise InputError(
                f"{stale[0]} is from another probe, and would pass for a part of this one. "
                "Give another folder in --output."
            )
        reserve_outputs(*paths)

    def write(self, conditions: Sequence[Condition]) -> None:
        for condition, paths in zip(conditions, self._paths, strict=True):
            outcomes = condition.right, condition.shuffled, condition.none
            runs = [run for outcome in outcomes for run in outcome.translations]
            for path, translations in zip(paths, runs, strict=True):
                write_text(path, "".join(f"{line}\n" for line in translations))


def _label(mask: str, number: int) -> str:
    if mask.startswith("words"):
        return f"words-{number}"  # two lists may have one file name
    return "whole" if mask == WHOLE_SOURCE else re.sub(r"\W", "-", mask)
