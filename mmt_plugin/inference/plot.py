"""The attention plot: the weights over the source, and what the model made of the picture.

Everything is placed in inches from the top left, since the figure's size follows the sentences' lengths.
"""

import io
import logging
import math
import textwrap
import warnings
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from mmt_plugin.evaluation.rare_words import plot_format
from mmt_plugin.files import PathLike, atomic_path
from mmt_plugin.inference.attention import Attention, Weights
from mmt_plugin.text.escapes import unescape_moses

logger = logging.getLogger(__name__)

MAX_TOKENS = 60  # on each side; more could not be read
END_MARK = "</s>"

_INK, _GREY, _BLUE, _ORANGE = "#1c2430", "#7b8494", "#17519e", "#e0801f"
_SHADES = LinearSegmentedColormap.from_list("attention", ["#f3f6fb", "#7fb0e3", _BLUE])
_CELL, _PANEL, _GAP, _CAPTION = 0.3, 1.3, 0.08, 0.3
_TOP = 1.15  # under the two sentences and the headings
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "text.color": _INK,
    "svg.fonttype": "none",
}


class Sentences(NamedTuple):
    """A sentence and its translation, as text and as the model's tokens."""

    source: str
    text: str
    source_tokens: list[str]
    tokens: list[str]


def plot_attention(translation: Sentences, attention: Attention, path: PathLike) -> None:
    """Write the plot to a .png, .svg or .pdf file, whole or not at all."""
    image_format, image = plot_format(path), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = attention_figure(translation, attention)
        figure.savefig(
            image, format=image_format, dpi=150, bbox_inches="tight", pad_inches=0.25, facecolor="white"
        )
    if image_format != "svg" and any("missing from" in str(warning.message) for warning in caught):
        logger.warning(f"The font lacks some characters of {path}, and shows boxes. An .svg plot keeps them.")
    if max(attention.source.shape) > MAX_TOKENS:
        logger.warning(f"{path} shows only the first {MAX_TOKENS} tokens of each sentence.")
    with atomic_path(path) as temporary:
        temporary.write_bytes(image.getvalue())


def attention_figure(translation: Sentences, attention: Attention) -> Figure:
    """The figure. Its parts reach past its edges, so save it with `bbox_inches="tight"`."""
    sources, targets = _labels(translation.source_tokens), _labels(translation.tokens)
    figure = Figure(figsize=(1, 1))  # so that its coordinates are inches
    left = 0.15 + 0.085 * max(map(len, targets))
    right = left + _CELL * len(sources)
    width, top = right, _TOP
    for weights, heading in (
        (attention.grounding, "The words that the picture picked"),
        (attention.gate, "The gate: how far it is open to the picture"),
    ):
        if weights is not None:
            _heading(figure, heading, left, top)
            bars = _place(figure, left, top, right - left, 0.9)
            _draw_bars(bars, weights[: len(sources)], is_gate=weights is attention.gate)
            _label_source(bars, sources, attention)
            top += 1.5 + 0.06 * max(map(len, sources))
    _heading(figure, "Attention over the source", left, top)
    axes = _place(figure, left, top, right - left, _CELL * len(targets))
    _draw_matrix(axes, attention, sources, targets)

    start = max(right, left + (2.6 if attention.gate is None else 3.1)) + 0.45
    if attention.regions is not None and attention.grid is not None:
        _heading(figure, "Attention over the picture, word by word", start, _TOP)
        width = _draw_panels(
            figure, attention, attention.regions, targets[: len(translation.tokens)], start, top
        )
    elif attention.source_regions is not None and attention.grid is not None:
        _heading(figure, "Attention over the picture, from each source word", start, _TOP)
        words = sources[: len(translation.source_tokens)]
        width = _draw_panels(figure, attention, attention.source_regions, words, start, top)
    elif attention.pixels is not None:
        side = min(3.6, max(2.4, top - _TOP + _CELL * len(targets)))
        _heading(figure, "The picture as the model saw it", start, _TOP)
        _place(figure, start, _TOP, side, side).imshow(attention.pixels)
        width = start + side

    _draw_title(figure, translation, letters=int(max(width, 6) / 0.105))
    return figure


def spotlight(pixels: NDArray[np.uint8], weights: Weights, grid: tuple[int, int]) -> NDArray[np.uint8]:
    """The picture, at its full brightness where the weight is largest and dark where there is none.

    pixels: H x W x 3; weights: L, over a grid that covers the pixels row by row.
    """
    cells = Image.fromarray((weights / weights.max()).reshape(grid).astype(np.float32))
    smooth = np.asarray(cells.resize((pixels.shape[1], pixels.shape[0]), Image.Resampling.BICUBIC))
    light = smooth.clip(0, 1)[..., None]
    shade = 0.14 * (pixels + pixels.mean(2, keepdims=True)) + np.array([6, 10, 22])
    return (light * pixels + (1 - light) * shade).round().astype(np.uint8)


def _draw_title(figure: Figure, translation: Sentences, letters: int) -> None:
    """Both sentences, in up to three lines each, which grow upwards."""
    styles: list[dict[str, Any]] = [{"color": _GREY}, {"fontweight": "bold"}]
    lines = [
        (line, style)
        for text, style in zip((translation.source, translation.text), styles, strict=True)
        for line in textwrap.wrap(_shortened(" ".join(text.split()), 4 * letters), letters, max_lines=3)
    ]
    for number, (line, style) in enumerate(reversed(lines)):
        figure.text(0, 0.28 * number - 0.5, line, fontsize=13, **style)


def _draw_matrix(axes: Axes, attention: Attention, sources: list[str], targets: list[str]) -> None:
    weights = attention.source[: len(targets), : len(sources)]
    axes.pcolormesh(weights, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.invert_yaxis()
    axes.set_yticks(np.arange(len(targets)) + 0.5, targets)
    _label_source(axes, sources, attention)


def _label_source(axes: Axes, sources: list[str], attention: Attention) -> None:
    axes.set_xticks(np.arange(len(sources)) + 0.5, sources, rotation=45, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0, pad=4, labelcolor=_INK)
    for label, unknown in zip(axes.get_xticklabels(), attention.unknown, strict=False):
        if unknown:
            label.set(color=_GREY, fontstyle="italic")


def _draw_bars(axes: Axes, weights: Weights, is_gate: bool) -> None:
    """A gate is drawn on its whole scale, so that a closed one looks closed."""
    bars = axes.bar(np.arange(len(weights)) + 0.5, weights, 0.8, color=_ORANGE)
    labels = [
        f"{weight:.2f}" if is_gate else f"{weight:.0%}" * (weight >= 0.05) for weight in weights.tolist()
    ]
    axes.bar_label(bars, labels, fontsize=7.5, padding=1)
    axes.set(xlim=(0, len(weights)), ylim=(0, 1.2 * (1 if is_gate else max(float(weights.max()), 1e-6))))
    axes.spines["bottom"].set(visible=True, color=_GREY, linewidth=0.6)


def _draw_panels(
    figure: Figure, attention: Attention, regions: Weights, words: list[str], left: float, matrix_top: float
) -> float:
    """The plain picture, then one for each word. Returns their right edge."""
    assert attention.grid is not None
    blank = np.full((32 * attention.grid[0], 32 * attention.grid[1], 3), 235, np.uint8)
    seen = blank if attention.pixels is None else attention.pixels
    panels = [("no picture file" if attention.pixels is None else "as seen", seen)]
    panels += [
        (word, spotlight(seen, weights, attention.grid))
        for word, weights in zip(words, regions, strict=False)
    ]
    height = matrix_top - _TOP + _CELL * min(len(attention.source), MAX_TOKENS) + 0.5
    rows = max(1, round(height / (_PANEL + _CAPTION)))
    columns = math.ceil(len(panels) / rows)
    for index, (word, pixels) in enumerate(panels):
        row, column = divmod(index, columns)
        x, y = left + column * (_PANEL + _GAP), _TOP + row * (_PANEL + _CAPTION)
        _place(figure, x, y, _PANEL, _PANEL).imshow(pixels)
        style: dict[str, Any] = {} if index else {"color": _GREY, "fontstyle": "italic"}
        figure.text(
            x + _PANEL / 2, -(y + _PANEL + 0.04), _shortened(word, 17), ha="center", va="top", **style
        )
    return left + columns * (_PANEL + _GAP) - _GAP


def _place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    axes = figure.add_axes((left, -top - height, width, height), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return axes


def _heading(figure: Figure, text: str, left: float, top: float) -> None:
    figure.text(left, 0.1 - top, text, color=_GREY, va="bottom")


def _labels(tokens: list[str]) -> list[str]:
    return [_shortened(unescape_moses(token), 24) for token in [*tokens, END_MARK][:MAX_TOKENS]]


def _shortened(text: str, letters: int) -> str:
    """At most so many letters, all of which an SVG file can hold."""
    text = text if len(text) <= letters else text[: letters - 1] + "…"
    return "".join("\ufffd" if letter < " " or letter in "\ufffe\uffff" else letter for letter in text)
