"""The report's plots, as SVG."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmt_plugin.evaluation.rare_words import WordBucket
from mmt_plugin.study.plan.grid import RANDOM
from mmt_plugin.study.report.results import Run

Colour = str | tuple[float, ...]

# Training gains tens of BLEU points, and systems end within one or two of each other.
CLOSE_UP_POINTS = 4


def colours_for(embeddings: Sequence[str]) -> dict[str, Colour]:
    """One colour for each embedding, the same in every plot. The random baseline is black."""
    others = [name for name in dict.fromkeys(embeddings) if name != RANDOM]
    palette = matplotlib.colormaps["tab20"]
    # tab20 holds ten strong colours, each followed by its pale twin.
    order = [*range(0, 20, 2), *range(1, 20, 2)]
    return {RANDOM: "black"} | {name: palette(order[index % 20]) for index, name in enumerate(others)}


@contextmanager
def _panels(image: io.BytesIO, count: int) -> Iterator[Sequence[Axes]]:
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
        figure = Figure(figsize=(11, 3.4), layout="constrained")
        panels = figure.subplots(1, count, squeeze=False)[0]
        yield panels
        for axes in panels:
            axes.grid(alpha=0.25)
            axes.set_axisbelow(True)
            axes.spines[["top", "right"]].set_visible(False)
        lines, labels = panels[0].get_legend_handles_labels()
        distinct = dict(zip(labels, lines, strict=True))
        figure.legend(distinct.values(), distinct.keys(), loc="outside right upper", frameon=False)
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})


def learning_curves(runs: Sequence[Run], colours: Mapping[str, Colour]) -> bytes:
    """Validation BLEU, its highest points and the loss by epoch. A dot marks each run's best value."""
    image = io.BytesIO()
    with _panels(image, 3) as panels:
        for axes, key in zip(panels, ("bleu", "bleu", "nll_loss"), strict=True):
            for run in runs:
                points = [(row["epoch"], row[key]) for row in run.history if row.get(key) is not None]
                colour = colours[run.embedding]
                axes.plot(
                    [x for x, _ in points],
                    [y for _, y in points],
                    color=colour,
                    linewidth=1.2,
                    label=run.embedding,
                )
                if best := run.best_validation(key):
                    axes.plot(best["epoch"], best[key], "o", color=colour, markersize=4)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        whole, close_up, loss = panels
        whole.set(xlabel="Epoch", ylabel="Validation BLEU")
        close_up.set(xlabel="Epoch", ylabel="Validation BLEU, close up")
        loss.set(xlabel="Epoch", ylabel="Validation loss (bits a token)")
        scores = [row["bleu"] for run in runs for row in run.history if row.get("bleu") is not None]
        if scores and max(scores) - min(scores) > CLOSE_UP_POINTS:
            close_up.set_ylim(max(scores) - CLOSE_UP_POINTS, max(scores) + CLOSE_UP_POINTS / 20)
    return image.getvalue()


def rare_words(
    systems: Mapping[str, Sequence[WordBucket]],
    baselines: Mapping[str, Sequence[WordBucket]],
    seeds: int,
    colours: Mapping[str, Colour],
) -> bytes:
    """Word F1 by training frequency, and each system's gain over its baseline, which is small beside it.

    The first system's counts are the sum over `seeds` runs. Without any baseline the gain is left out.
    """
    image = io.BytesIO()
    first = next(iter(systems.values()))
    places = range(len(first))
    labels = ["Word F1", "Gain in word F1"] if baselines else ["Word F1"]
    with _panels(image, len(labels)) as panels:
        for name, buckets in systems.items():
            panels[0].plot(places, _f1(buckets), ".-", color=colours[name], linewidth=1.2, label=name)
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
