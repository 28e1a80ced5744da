"""Print the quickstart's table: each model's BLEU, and how often it got the word that only the picture shows.

Usage: python print_results.py WORK_FOLDER
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from make_corpus import COLOURS, FLYING_COLOURS

from mmt_plugin.cli.output import print_table
from mmt_plugin.evaluation.hypotheses import read_hypotheses
from mmt_plugin.evaluation.metrics import bleu
from mmt_plugin.files import read_lines

PICTURE_USE = {
    "nmt_gru": "never",
    "imagination_gru": "in training only",
    "vagnet_gru": "to weigh the source words",
    "doubly_attentive_gru": "at every target word",
    "nmt_transformer": "never",
    "gated_transformer": "pooled, at every source word",
    "selective_transformer": "at every source word",
}


def colours_in(sentence: str) -> list[str]:
    """The colours that a German sentence names."""
    return [word for word in sentence.split() if word in COLOURS]


def colour_accuracy(translations: Sequence[str], references: Sequence[str]) -> float:
    """The share of translations that name the reference's colour and no other."""
    pairs = zip(translations, references, strict=True)
    return sum(colours_in(found) == colours_in(wanted) for found, wanted in pairs) / len(references)


def print_results(work: Path) -> None:
    """Score the runs in the quickstart's work folder."""
    references = read_lines(work / "data-bin/references/test.de")
    rows = []
    for name, use in PICTURE_USE.items():
        if not (work / "runs" / name).exists():
            continue
        translations = read_hypotheses(work / "runs" / name / "generate-test.txt", len(references))
        score, accuracy = bleu(translations, references).value, colour_accuracy(translations, references)
        contrast = json.loads((work / "runs" / name / "contrast.json").read_text("utf-8"))
        rows.append((name, use, f"{score:.1f}", f"{accuracy:.0%}", f"{contrast['accuracy']:.0f}"))
    print(f"\nThe test set: {len(references)} synthetic captions. Only the picture shows the colour, as in")
    print(f"  {read_lines(work / 'data-bin/references/test.en')[0]}  ->  {references[0]}\n")
    print_table(("model", "sees the picture", "BLEU", "colour right", "contrast"), rows, text_columns=2)
    print(f"\nGuessing gets the colour right {1 / len(FLYING_COLOURS):.0%} of the time.")
    print(
        "`mmt contrast` asks for the right one of two translations. A model that ignores the picture gets 50."
    )


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    print_results(Path(sys.argv[1]))
