"""Translations that repeat themselves until the search cuts them off.

BLEU counts every word of them against the whole test set, so two or three can decide a comparison.
"""

from collections.abc import Sequence

SPARE_WORDS = 30
DEFINITION = f"over twice as long as the reference, plus {SPARE_WORDS} words"


def find_runaways(hypotheses: Sequence[str], *references: Sequence[str]) -> list[int]:
    """The places, from 0, of the translations that are far longer than any of their references."""
    return [
        place
        for place, (said, *wanted) in enumerate(zip(hypotheses, *references, strict=True))
        if len(said.split()) > 2 * max(len(line.split()) for line in wanted) + SPARE_WORDS
    ]
