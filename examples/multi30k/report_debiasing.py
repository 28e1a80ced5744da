"""Print the tables of debiasing.yaml's finished study as Markdown, and draw its plot.

Usage: python report_debiasing.py STUDY_FOLDER PLOT_FILE
"""

import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import Score
from mmt_plugin.evaluation.rare_words import count_words, word_f1
from mmt_plugin.evaluation.seeds import contrast_interval
from mmt_plugin.files import atomic_path, read_json, read_lines
from mmt_plugin.study.report.results import read_results

RARE = (1, 10)  # a rare word occurs at least 1 and fewer than 10 times in the training text
METRICS = {"bleu": "BLEU", "chrf": "chrF", "rare": "rare-word F1"}
Contrast = tuple[list[str], list[str]]  # the embeddings whose scores are added, and those subtracted
CHANGES: dict[str, Contrast] = {
    "Localized Centering, published": (["published lc"], ["published none"]),
    "All-but-the-Top, published": (["published abtt"], ["published none"]),
    "All-but-the-Top, GloVe at length 1": (["glove abtt"], ["glove none"]),
    "All-but-the-Top, GloVe unscaled": (["glove abtt norm-keep"], ["glove none norm-keep"]),
    "its gain unscaled, less that at length 1": (
        ["glove abtt norm-keep", "glove none"],
        ["glove none norm-keep", "glove abtt"],
    ),
    "Scaling to length 1, GloVe none": (["glove none"], ["glove none norm-keep"]),
    "Scaling to length 1, GloVe abtt": (["glove abtt"], ["glove abtt norm-keep"]),
}


@dataclass
class Initialisation:
    """lengths: the mean for each language's vectors. The others hold a value for each seed."""

    lengths: list[float]
    validation: list[float]
    scores: dict[str, list[Score]]

    def mean(self, metric: str) -> float:
        return statistics.fmean(score.value for score in self.scores[metric])


def gain_of(found: dict[str, Initialisation], contrast: Contrast, metric: str) -> tuple[float, float]:
    """The difference, and half of its 95% interval over seeds and sentences."""
    added, subtracted = ([found[name].scores[metric] for name in side] for side in contrast)
    low, high = contrast_interval(added, subtracted)
    return (low + high) / 2, (high - low) / 2


def rare_word_f1(translations: Sequence[str], references: Sequence[str], counts: Mapping[str, int]) -> Score:
    pairs = zip(translations, references, strict=True)
    found = (word_f1([translation], [reference], counts, (0, *RARE))[1] for translation, reference in pairs)
    rows = np.array([(row.matches, row.hypothesis_tokens + row.reference_tokens) for row in found])
    return Score("rare", "", rows, lambda totals: 200 * totals[0] / max(totals[1], 1))


def read_study(folder: Path) -> dict[str, Initialisation]:
    results = read_results(folder)
    if unfinished := [run.name for run in results.runs if run.state != "finished"]:
        raise InputError(f"{unfinished[0]} is not finished. Run `mmt study run debiasing.yaml` first.")
    test, found = results.tests[0], dict[str, Initialisation]()
    counts = count_words(read_lines(test.training_target))
    steps = {cell["name"]: cell["steps"] for cell in read_json(folder / "study.json")["cells"]}
    texts = [run.tests[test.name].translations for run in results.runs]
    for run, translations, scores in zip(results.runs, texts, test.scorer.scores(texts), strict=True):
        prepared = [folder / step for step in steps[run.name] if step.startswith("embeddings/")]
        lengths = [read_json(step.with_name("coverage.json"))["length_after"] for step in prepared]
        own = found.setdefault(run.system.embedding, Initialisation(lengths, [], {}))
        own.validation.append(max(row["bleu"] for row in run.history))
        for metric, score in (scores | {"rare": rare_word_f1(translations, test.references, counts)}).items():
            own.scores.setdefault(metric, []).append(score)
    return found


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_text(gain: float, margin: float) -> str:
    """In bold if the interval leaves out 0."""
    text = f"{gain:+.2f} ± {margin:.2f}".replace("-", "−")
    return f"**{text}**" if abs(gain) > margin else text


def tables(found: dict[str, Initialisation]) -> str:
    header = ["initialisation", "mean length", "validation BLEU"]
    header += [title for metric in METRICS.values() for title in (metric, "gain")]
    rows = []
    for name, own in found.items():
        lengths = " / ".join(f"{length:.2f}" for length in own.lengths)
        rows.append([name, lengths, f"{statistics.fmean(own.validation):.2f}"])
        for metric in METRICS:
            gain = "" if name == "random" else as_text(*gain_of(found, ([name], ["random"]), metric))
            rows[-1] += [f"{own.mean(metric):.2f}", gain]
    changes = [
        [name, *(as_text(*gain_of(found, contrast, metric)) for metric in METRICS)]
        for name, contrast in CHANGES.items()
    ]
    return f"{markdown(header, rows)}\n{markdown(['change', *METRICS.values()], changes)}"


def draw(found: dict[str, Initialisation], path: Path) -> None:
    pretrained = {f"{name} over random": ([name], ["random"]) for name in found if name != "random"}
    groups = {"tab:gray": pretrained, "tab:blue": CHANGES}
    rows = [(name, pair, colour) for colour in groups for name, pair in groups[colour].items()]
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    panels = figure.subplots(1, len(METRICS), sharey=True)
    for axes, (metric, title) in zip(panels, METRICS.items(), strict=True):
        for place, (_, contrast, colour) in enumerate(rows):
            gain, margin = gain_of(found, contrast, metric)
            axes.errorbar(gain, place, xerr=margin, fmt="o", color=colour, capsize=3)
        axes.axvline(0, color="black", linewidth=1)
        axes.axhline(len(pretrained) - 0.5, color="lightgray", linewidth=1)
        axes.set_xlabel(f"Gain in {title}")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [name for name, _, _ in rows])
    panels[0].invert_yaxis()
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:], dpi=110)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        study = read_study(Path(sys.argv[1]))
        print(tables(study), end="")
        draw(study, Path(sys.argv[2]))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
