"""Does the picture make a model prefer the right one of two translations?"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmt_plugin.checkpoint.paths import Checkpoints
from mmt_plugin.files import PathLike, creating, require_folder, write_text
from mmt_plugin.inference.probe.contrastive_set import ContrastiveSet
from mmt_plugin.inference.translator import Translator
from mmt_plugin.overwriting import guard_inputs, reserve_outputs

_Z_95 = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Accuracy:
    """The percentage of `lines` that are right, with its 95% interval."""

    accuracy: float
    lines: int
    low: float
    high: float

    @classmethod
    def of(cls, pairs: Sequence[int]) -> "Accuracy":
        """pairs: how many of each pair's two lines are right.

        The pair is the unit, since a model that prefers one translation has one line right and one wrong.
        The normal interval counts two more pairs, all right and all wrong, or it could have no width.
        """
        padded = [50 * right for right in (*pairs, 0, 2)]
        middle, margin = statistics.fmean(padded), _Z_95 * statistics.pstdev(padded) / math.sqrt(len(padded))
        low, high = max(0.0, middle - margin), min(100.0, middle + margin)
        return cls(50 * sum(pairs) / len(pairs), 2 * len(pairs), low, high)

    def as_dict(self) -> dict[str, object]:
        return {
            "accuracy": self.accuracy,
            "lines": self.lines,
            "interval": {"low": self.low, "high": self.high},
        }


@dataclass(frozen=True)
class Contrast:
    """scores: for each line, the mean log-probability of a token, in base 2, of its two translations."""

    architecture: str
    scores: list[tuple[float, float]]  # the correct one, then the incorrect one

    @property
    def overall(self) -> Accuracy:
        """As in CoMMuTE's own script, a line is right if its correct translation is strictly likelier."""
        return Accuracy.of([right for right, _ in self._pairs()])

    @property
    def accuracy(self) -> float:
        return self.overall.accuracy

    @property
    def ties(self) -> int:
        return sum(correct == incorrect for correct, incorrect in self.scores)

    @property
    def without_ties(self) -> Accuracy | None:
        """On the pairs that have no tie, if there are any. Here a text-only model always gets 50."""
        pairs = [right for right, tied in self._pairs() if not tied]
        return Accuracy.of(pairs) if pairs else None

    def as_dict(self) -> dict[str, object]:
        """What `mmt contrast --json` prints."""
        return {
            "format_version": 1,
            "architecture": self.architecture,
            **self.overall.as_dict(),
            "ties": self.ties,
            "without_ties": untied.as_dict() if (untied := self.without_ties) else None,
            "scores": [{"correct": correct, "incorrect": incorrect} for correct, incorrect in self.scores],
        }

    def _pairs(self) -> list[tuple[int, bool]]:
        """For each pair: its number of right lines, and whether one is a tie."""
        pairs = zip(self.scores[::2], self.scores[1::2], strict=True)
        return [(sum(a > b for a, b in pair), any(a == b for a, b in pair)) for pair in pairs]


@guard_inputs()
def contrast(
    folder: PathLike,
    checkpoint: Checkpoints,
    *,
    images: PathLike | None = None,
    image_features: PathLike | None = None,
    allow_missing_images: bool = False,
    output: PathLike | None = None,
    **settings: Any,
) -> Contrast:
    """Score both translations of each line of a set in CoMMuTE's layout, as `mmt contrast` does.

    images: the pictures' folder; by default `images` in the set's folder or beside it, or else that folder.
    allow_missing_images: it does not follow the checkpoint, since such lines pull the accuracy towards 50.
    output: a folder for the perplexities, as CoMMuTE's own script reads them. settings: those of `load`.
    """
    require_folder(folder)
    model = Translator(checkpoint, allow_missing_images=allow_missing_images, **settings)
    lines = ContrastiveSet.read(folder, model.source_language, model.target_language)
    pictures = None
    if model.reads_pictures and image_features is None:
        pictures = lines.pictures(images, allow_missing_images)
    paths = [Path(output, name) for name in ("correct.txt", "incorrect.txt")] if output else []
    if output:
        with creating(output):
            Path(output).mkdir(parents=True, exist_ok=True)
    reserve_outputs(*paths)
    candidates = list(zip(lines.correct, lines.incorrect, strict=True))
    scores = model.score_all(
        lines.sources, candidates, pictures, image_features=image_features, show_progress=True
    )
    for column, path in enumerate(paths):
        write_text(path, "".join(f"{2 ** -both[column]}\n" for both in scores))
    return Contrast(model.architecture, [(correct, incorrect) for correct, incorrect in scores])
