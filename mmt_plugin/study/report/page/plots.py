"""The report's plots, as SVG."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mmt_plugin.evaluation.rare_words import WordBucket
from mmt_plugin.study.plan.file.grid import RANDOM
from mmt_plugin.study.report.results import Run, System

Colour = str | tuple[float, float, float, float]

# Training gains tens of BLEU points, and systems end within one or two of each other.
CLOSE_UP_POINTS = 4
LEGEND_CHARACTERS = 22


def _label(system: System) -> str:
    return system.title if system.is_alone else system.embedding


def colours_for(systems: Sequence[System]) -> dict[System, Colour]:
    """One colour for each label, the same in every plot. Random embeddings and the first system are black."""
    black = {RANDOM, *([_label(systems[0])] if systems and systems[0].is_alone else [])}
    others = [label for label in dict.fromkeys(map(_label, systems)) if label not in black]
    palette = matplotlib.colormaps["tab20"]
    # tab20 holds ten strong colours, each followed by its pale twin.
    order = [*range(0, 20, 2), *range(1, 20, 2)]
    colours = {label: palette(order[index % 20]) for index, label in enumerate(others)}
    return {system: colours.get(_label(system), "black") for system in systems}


@contextmanager
def _panels(image: io.BytesIO, count: int, legend: Mapping[System, Colour]) -> Iterator[Sequence[Axes]]:
    # Names are users' text, in which $ is no formula. A fixed salt makes the same results give the same page.
    with matplotlib.rc_context(
        {
            "text.parse_math": False,
            "text.usetex": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "mmt",
            "font.size": 9,
        }
    ):
        labels = [textwrap.fill(_label(system), LEGEND_CHARACTERS) for system in legend]
        height = max(3.4, 0.2 * sum(label.count("\n") + 1 for label in labels) + 0.2)  # inches
        figure = Figure(figsize=(11, height), layout="constrained")
        panels = figure.subplots(1, count, squeeze=False)[0]
        yield panels
        for axes in panels:
            axes.grid(alpha=0.25)
            axes.set_axisbelow(True)
            axes.spines[["top", "right"]].set_visible(False)
        lines = [Line2D([], [], color=colour, linewidth=1.2) for colour in legend.values()]
        figure.legend(lines, labels, loc="outside right upper", frameon=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
            figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})


def learning_curves(runs: Sequence[Run], colours: Mapping[System, Colour]) -> bytes:
    """Validation BLEU, its highest points and the loss by epoch. A dot marks each run's best value."""
    image = io.BytesIO()
    with _panels(image, 3, {run.system: colours[run.system] for run in runs}) as panels:
        for axes, key in zip(panels, ("bleu", "bleu", "nll_loss"), strict=True):
            for run in runs:
                points = [(row["epoch"], row[key]) for row in run.history if row.get(key) is not None]
                colour = colours[run.system]
                axes.plot([x for x, _ in points], [y for _, y in points], color=colour, linewidth=1.2)
                if best := run.best_validation(key):
                    axes.plot(best["epoch"], best[key], "o", color=colour, markersize=4)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        whole, close_up, loss = panels
        whole.set(xlabel="Epoch", ylabel="Validation BLEU")
        close_up.set(xlabel="Epoch", ylabel="Validation BLEU, close up")
        loss.set(xlabel="Epoch", ylabel="Validation loss (bits per token)")
        scores = [row["bleu"] for run in runs for row in run.history if row.get("bleu") is not None]
        if scores and max(scores) - min(scores) > CLOSE_UP_POINTS:
            close_up.set_ylim(max(scores) - CLOSE_UP_POINTS, max(scores) + CLOSE_UP_POINTS / 20)
    return image.getvalue()


def rare_words(
    systems: Mapping[System, Sequence[WordBucket]],
    baselines: Mapping[System, Sequence[WordBucket]],
    seeds: int,
    colours: Mapping[System, Colour],
) -> bytes:
    """Word F1 by training frequency, and each system's gain over its baseline, which is small beside it.

    The first system's counts are the sum over `seeds` runs. Without any baseline the gain is left out.
    """
    image = io.BytesIO()
    first = next(iter(systems.values()))
    places = range(len(first))
    labels = ["Word F1", "Gain in word F1"] if baselines else ["Word F1"]
    with _panels(image, len(labels), {name: colours[name] for name in systems}) as panels:
        for name, buckets in systems.items():
            panels[0].plot(places, _f1(buckets), ".-", color=colours[name], linewidth=1.2)
            if name in baselines:
                gains = [
                    ours - theirs for ours, theirs in zip(_f1(buckets), _f1(baselines[name]), strict=True)
                ]
                panels[1].plot(places, gains, ".-", color=colours[name], linewidth=1.2)
        if baselines:
            panels[1].axhline(0, color="black", linewidth=1.2)
        for axes, label in zip(panels, labels, strict=True):
            axes.set_xticks(
                places, [f"{row.label}\n({row.reference_tokens // seeds:,})" for row in first], fontsize=7.5
            )
            axes.set(xlabel="Occurrences in the training text (reference tokens)", ylabel=label)
    return image.getvalue()


def _f1(buckets: Sequence[WordBucket]) -> list[float]:
    return [float("nan") if bucket.f1 is None else bucket.f1 for bucket in buckets]
