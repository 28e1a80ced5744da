"""What `mmt probe` found in each probed cell, as a table."""

from collections.abc import Iterator
from typing import Any

from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.tables import PrintedTable, p_text

TITLE = "Use of the picture"
_PICTURES = ("right", "shuffled", "none")
_HEADER = ["cell", "test set", "masked words", *_PICTURES, "p", "colours", "recall@10", "chance", "uses it"]
# By the column that each explains.
_NOTES = {
    "right": "BLEU with the right pictures, with shuffled ones and with none, from mmt probe. A model that "
    "takes no picture when it translates has one score.",
    "p": "p is for right against shuffled in one trained model, and does not cover the "
    "variation between seeds.",
    "colours": "colours is the percentage of the hidden colours that the translations name, with the right / "
    "shuffled / no pictures, the number of those colours, and p for right against shuffled.",
    "recall@10": "recall@10 is the percentage of sentences whose own picture the "
    "model ranks among the first ten.",
    "uses it": "The last column sums up a cell's rows: yes if the right pictures do "
    "significantly better in any one.",
}


def lay_out_probes(results: Results) -> PrintedTable | None:
    """Columns that no model has a figure for are left out."""
    runs = results.runs
    rows = [
        row
        for run in runs
        for test, probe in run.probes.items()
        for row in _rows(results.heading(run.study, run.name), test, probe)
    ]
    found = [probe for run in runs for probe in run.probes.values() if "signatures" in probe]
    ways = dict.fromkeys(
        f"BLEU at beam {one['settings']['beam']}: {one['signatures']['bleu']}" for one in found
    )
    if not rows:
        return None
    filled = {title: column for title, *column in zip(_HEADER, *rows, strict=True) if any(column)}
    notes = [note for title, note in _NOTES.items() if title in filled]
    rows = [list(row) for row in zip(*filled.values(), strict=True)]
    return PrintedTable(TITLE, list(filled), rows, [*notes, *ways], text_columns=3)


def _rows(cell: str, test: str, probe: dict[str, Any]) -> Iterator[list[str]]:
    for index, condition in enumerate(probe.get("conditions", [])):
        scores = [f"{condition['right']['bleu']:.2f}", "", "", ""]
        if probe["translates_with_picture"]:
            scores[1:3] = (f"{condition[pictures]['bleu']:.2f}" for pictures in ("shuffled", "none"))
            scores[3] = p_text(condition["shuffled"]["p_values"]["bleu"])
        overall = ["", "", ""]
        if index == 0:
            if retrieval := probe["retrieval"]:
                overall[:2] = (f"{retrieval[key]['10']:.1f}" for key in ("recall", "chance"))
            overall[2] = "yes" if probe["uses_picture"] else "no"
        yield [
            cell,
            test,
            condition["mask"],
            *scores,
            _colors(condition, probe["translates_with_picture"]),
            *overall,
        ]


def _colors(condition: dict[str, Any], with_picture: bool) -> str:
    if not (count := condition.get("hidden_colors")):
        return ""
    shares = (
        condition[pictures]["color_accuracy"] for pictures in (_PICTURES if with_picture else ["right"])
    )
    p_value = condition["shuffled"].get("color_p_value")
    tested = f", p {p_text(p_value)}" if with_picture and p_value else ""
    return " / ".join(f"{share:.1f}" for share in shares) + f" of {count:,}{tested}"
