"""Word F1 by how often a word occurs in the training text, as a table's figures and as a plot."""

import io
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import check_parallel, composed
from mmt_plugin.files import PathLike, atomic_path

# The least training count of each bucket.
BUCKETS = (0, 1, 2, 3, 4, 5, 10, 100, 1000)
PLOT_FORMATS = ("png", "svg", "pdf")
UNKNOWN_WORD = "<unk>"


@dataclass(frozen=True)
class WordBucket:
    """Token counts for the words of one range of training frequency.

    A token matches if its sentence's reference has it, and as many times as the reference has it.
    """

    label: str
    matches: int
    hypothesis_tokens: int
    reference_tokens: int

    @property
    def f1(self) -> float | None:
        """From 0 to 100; None when neither side has such a word."""
        tokens = self.hypothesis_tokens + self.reference_tokens
        return 200 * self.matches / tokens if tokens else None


def count_words(lines: Iterable[str]) -> Counter[str]:
    """How often each word occurs in tokenised text."""
    return Counter(word for line in lines for word in composed([line])[0].split())


def word_f1(
    hypotheses: Sequence[str],
    references: Sequence[str],
    training_counts: Mapping[str, int],
    buckets: Sequence[int] = BUCKETS,
) -> list[WordBucket]:
    """Word F1 for each range of training frequency. `buckets` holds each range's least count.

    `<unk>` is no word of the translation: it costs recall where the reference's word belongs.
    """
    check_parallel(hypotheses, [references])
    if not buckets or buckets[0] != 0 or any(low >= high for low, high in pairwise(buckets)):
        raise ValueError("Buckets must start at 0 and rise.")
    totals = [[0, 0, 0] for _ in buckets]
    for hypothesis, reference in zip(composed(hypotheses), composed(references), strict=True):
        said, wanted = Counter(hypothesis.split()), Counter(reference.split())
        del said[UNKNOWN_WORD]
        for column, words in enumerate((said & wanted, said, wanted)):
            for word, count in words.items():
                totals[bisect_right(buckets, training_counts.get(word, 0)) - 1][column] += count
    labels = [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(buckets)]
    return [WordBucket(label, *row) for label, row in zip([*labels, f"{buckets[-1]}+"], totals, strict=True)]


def word_f1_image(systems: Mapping[str, Sequence[WordBucket]], image_format: str = "png") -> bytes:
    """A bar chart of `word_f1`'s results, by system name, as the bytes of a PNG, SVG or PDF file."""
    import matplotlib
    from matplotlib.figure import Figure

    first = next(iter(systems.values()))
    width = 0.8 / len(systems)
    colours = matplotlib.colormaps["tab10" if len(systems) <= 10 else "turbo"]
    if len(systems) > 10:
        colours = colours.resampled(len(systems))
    # Names are users' text, in which $ is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(9, 4))
        axes = figure.subplots()
        bars = [
            axes.bar(
                [place - 0.4 + (index + 0.5) * width for place in range(len(buckets))],
                [bucket.f1 or 0.0 for bucket in buckets],
                width,
                color=colours(index),
            )
            for index, buckets in enumerate(systems.values())
        ]
        axes.set_xticks(range(len(first)), [f"{row.label}\n({row.reference_tokens:,})" for row in first])
        axes.set(
            xlabel="Occurrences in the training text (reference tokens)", ylabel="Word F1", ylim=(0, 100)
        )
        axes.set_axisbelow(True)
        axes.grid(axis="y", alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(bars, systems, loc="lower left", bbox_to_anchor=(0, 1.02), frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format=image_format, dpi=130, bbox_inches="tight")
    return image.getvalue()


def plot_format(path: PathLike) -> str:
    """The image format that a file's name asks for."""
    image_format = Path(path).suffix.lower().removeprefix(".")
    if image_format not in PLOT_FORMATS:
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf.")
    return image_format


def plot_word_f1(systems: Mapping[str, Sequence[WordBucket]], path: PathLike) -> None:
    """Write `word_f1_image` to a .png, .svg or .pdf file, whole or not at all."""
    image = word_f1_image(systems, plot_format(path))
    with atomic_path(path) as temporary:
        temporary.write_bytes(image)
