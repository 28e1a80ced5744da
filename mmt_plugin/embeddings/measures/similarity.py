"""Word-similarity sets such as WordSim-353 and SimLex-999."""

import csv
import logging
import math
from dataclasses import dataclass

import numpy as np

from mmt_plugin.embeddings.measures.neighbors import unit_rows
from mmt_plugin.embeddings.vocabulary.lookup import Lookup
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, iter_lines

logger = logging.getLogger(__name__)

SEPARATORS = "\t;, "

Pair = tuple[str, str, float]


@dataclass(frozen=True)
class Similarity:
    """Spearman's correlation over the pairs found; None where too few were found to rank."""

    spearman: float | None
    pairs: int
    pairs_found: int


def read_pairs(path: PathLike) -> list[Pair]:
    """Read lines of two words and a score, divided by tabs, semicolons, commas or spaces.

    The score is the first number after the words, as in SimLex-999's own layout. Lines that start with #,
    titles, a header and a first column of row numbers are skipped.
    """
    parts = (part for line in iter_lines(path) for part in line.split("\r"))
    lines = [
        (number, line.strip())
        for number, line in enumerate(parts, 1)
        if line.strip().strip(SEPARATORS) and not line.startswith("#")
    ]
    separator = max(
        SEPARATORS, key=lambda mark: sum(_pair(line, mark) is not None for _, line in lines[:100])
    )
    pairs: list[Pair] = []
    header_seen = False
    for number, line in lines:
        if pair := _pair(line, separator):
            pairs.append(pair)
        elif not pairs and not header_seen:
            header_seen = sum(map(bool, line.split(separator))) >= 3  # a title has fewer cells
            logger.info(f"{path}, line {number}: taken as a header: {line[:60]!r}")
        else:
            raise InputError(
                f"{path}, line {number}: expected two words and a score, but found {line[:60]!r}. "
                "Correct or remove that line."
            )
    if len({score for _, _, score in pairs}) < 2:
        raise InputError(f"{path} has no word pairs to rank. Give lines of two words and a score.")
    return pairs


def correlate(pairs: list[Pair], lookup: Lookup) -> Similarity:
    """Compare the scores with the cosines of the pairs whose words `lookup` found both."""
    from scipy.stats import spearmanr

    places = {word: index for index, word in enumerate(lookup.words) if lookup.rows[index] >= 0}
    known = [pair for pair in pairs if pair[0] in places and pair[1] in places]
    left, right = (unit_rows(lookup.vectors[[places[str(pair[side])] for pair in known]]) for side in (0, 1))
    cosines, scores = np.einsum("ij,ij->i", left, right), [score for _, _, score in known]
    rankable = len(set(scores)) > 1 and len(set(cosines)) > 1
    return Similarity(float(spearmanr(scores, cosines)[0]) if rankable else None, len(pairs), len(known))


def _pair(line: str, separator: str) -> Pair | None:
    try:
        fields = [
            field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return None
    if len(fields) > 3 and fields[0].isdigit() and _score(fields[2]) is None:
        del fields[0]
    if separator == "," and len(fields) == 4 and fields[2].isdigit() and fields[3].isdigit():
        return None  # a decimal comma, or two columns
    scores = [score for score in map(_score, fields[2:4]) if score is not None]
    # A word may stand between the pair and its score, but not a gap or NaN where the score should be.
    if not scores or not math.isfinite(scores[0]) or not all(fields[:3]):
        return None
    return fields[0], fields[1], scores[0]


def _score(field: str) -> float | None:
    try:
        return float(field.replace(",", "."))
    except ValueError:
        return None
