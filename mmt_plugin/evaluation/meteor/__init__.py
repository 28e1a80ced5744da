"""METEOR from the official version 1.5 program (Denkowski and Lavie 2014), which needs Java."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.meteor.program import MeteorFailed, find_jar, read_settings, run
from mmt_plugin.evaluation.metrics import Metric, Score, Segment, composed, tokenize_lines
from mmt_plugin.files import PathLike

logger = logging.getLogger(__name__)

# Aligning 2,000 words takes the program many seconds, and the time grows faster than the length.
MAX_WORDS = 5000
_HAS_NORMALIZER = ("en", "cz", "de", "es", "fr", "ru")
# A sentence's statistics: 4 lengths, 4 match counts for each of 4 modules, chunks and 2 sums of matches.
_LENGTHS, _MATCHES, _CHUNKS, _MATCHED, _COLUMNS = slice(0, 4), slice(4, 20), 20, slice(21, 23), 23


@dataclass(frozen=True)
class Meteor(Metric):
    """The program, with the settings that it reports for one language. Make it with `Meteor.load`.

    A tokeniser other than `none` says that the text is raw. The program then tokenises and lower-cases it
    (-norm); for a language where it can't, that tokeniser stands in.
    """

    name = "meteor"
    jar: Path
    language: str
    modules: tuple[str, ...]
    weights: tuple[float, ...]
    parameters: tuple[float, ...]

    @classmethod
    def load(cls, language: str, jar: PathLike | None = None) -> "Meteor":
        """Find the program and ask for its settings. Raises MeteorMissing without Java or the jar."""
        path = find_jar(jar)
        settings = read_settings(path, re.split("[-_]", language.strip().lower())[0])
        identity = re.match(r"meteor-1\.5-wo-([a-z-]+?)-no_norm", settings.get("Eval ID", ""))
        if not identity:
            raise MeteorFailed(path, "is not METEOR 1.5")
        code = identity[1]
        weights = dict(zip(settings["Modules"].split(), map(float, settings["Weights"].split()), strict=True))
        if code == "other":
            logger.warning(
                "METEOR has no settings for the language %r, so it counts exact matches only.", language
            )
        table = _paraphrase_table(path, code)
        if "paraphrase" in weights and not table.is_file():
            del weights["paraphrase"]
            logger.warning(
                "%s is missing, so METEOR runs without paraphrases and can't be compared with published "
                "scores. `mmt install-meteor` fetches the whole release.",
                table,
            )
        parameters = tuple(map(float, settings["Parameters"].split()))
        return cls(path, code, tuple(weights), tuple(weights.values()), parameters)

    def prepare(self, lines: Sequence[str], tokenize: str) -> list[str]:
        as_it_is = tokenize == "none" or self.language in _HAS_NORMALIZER
        lines = composed(lines) if as_it_is else tokenize_lines(lines, tokenize)
        for number, line in enumerate(lines, 1):
            if (words := len(line.split())) > MAX_WORDS:
                raise InputError(
                    f"Sentence {number} has {words:,} words, and METEOR takes at most {MAX_WORDS:,}. "
                    "Give one sentence a line, or --no-meteor."
                )
        return lines

    def measure(self, segments: Sequence[Segment], tokenize: str, lowercase: bool) -> Score:
        if tokenize == "none":
            flags, treatment = (["-lower"], "lower") if lowercase else ([], "no")
        elif self.language in _HAS_NORMALIZER:
            flags, treatment = ["-norm"], "yes"
        else:
            flags, treatment = ["-lower"], f"{tokenize}+lower"
        signature = (
            f"nrefs:{len(segments[0]) - 1}|lang:{self.language}|norm:{treatment}"
            f"|modules:{'+'.join(self.modules)}|weights:{'+'.join(map(str, self.weights))}|version:1.5"
        )
        return Score(self.name, signature, self._statistics(segments, flags), self.from_totals)

    def from_totals(self, totals: NDArray) -> float:
        """The score, from 0 to 100, of summed statistics. Resampling needs thousands of these."""
        alpha, beta, gamma, delta = self.parameters
        totals = totals.astype(np.float64)
        words, function_words = totals[_LENGTHS].reshape(2, 2)  # each is (hypothesis, reference)
        matches = totals[_MATCHES].reshape(4, 2, 2)[: len(self.weights)]  # module x word kind x side
        matched = np.einsum("m,k,mks->s", self.weights, (delta, 1 - delta), matches)
        if not matched.all():
            return 0.0
        precision, recall = matched / (delta * (words - function_words) + (1 - delta) * function_words)
        mean = precision * recall / (alpha * precision + (1 - alpha) * recall)
        fragmentation = totals[_CHUNKS] / totals[_MATCHED].mean()
        return float(100 * mean * (1 - gamma * fragmentation**beta))

    def _statistics(self, segments: Sequence[Segment], flags: Sequence[str]) -> NDArray[np.int64]:
        """Returns segments x counts."""
        options: list[PathLike] = ["-l", self.language, "-ssOut", "-r", str(len(segments[0]) - 1), *flags]
        options += ["-m", " ".join(self.modules), "-w", " ".join(map(str, self.weights))]
        if "paraphrase" in self.modules:
            # By itself the program misses the table when its path holds a space.
            options += ["-a", _paraphrase_table(self.jar, self.language)]
        references = [line for segment in segments for line in segment[1:]]
        output = run(self.jar, [segment[0] for segment in segments], references, options)
        rows = [line.split() for line in output.splitlines() if re.fullmatch(r"[0-9.E ]+", line)]
        if len(rows) != len(segments) or any(len(row) != _COLUMNS for row in rows):
            cause = f"did not score all {len(segments):,} sentences ({output.strip()[-200:]})"
            raise MeteorFailed(self.jar, cause)
        statistics = np.array(rows, dtype=np.float64).astype(np.int64)
        # In the program's totals, a sentence that matches whole and in order adds no chunk.
        whole = (statistics[:, _MATCHED] == statistics[:, :2]).all(axis=1) & (statistics[:, _CHUNKS] == 1)
        statistics[whole, _CHUNKS] = 0
        return statistics


def _paraphrase_table(jar: Path, language: str) -> Path:
    return jar.parent / "data" / f"paraphrase-{language}.gz"
