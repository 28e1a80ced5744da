"""One picture that sets inspected tables side by side."""

import os
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mmt_plugin.embeddings.inspection import LISTED_HUBS, Inspection
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path
from mmt_plugin.overwriting import guard_inputs, protect

MAX_FILES = 40
BLUE, ORANGE = "#2a6fb0", "#d9590f"


def check_plot(path: PathLike, files: int) -> str:
    """The image format that `path` asks for. Refuses a plot that can't be drawn, before any work is done."""
    kind = os.path.splitext(path)[1].lower().removeprefix(".") or "png"
    if kind not in ("png", "pdf", "svg"):
        raise InputError(f"{path}: a plot's name must end in .png, .pdf or .svg.")
    if not 1 <= files <= MAX_FILES:
        raise InputError(f"One plot holds 1 to {MAX_FILES} files, not {files}. Draw several.")
    return kind


@guard_inputs()
def plot_inspections(inspections: Sequence[Inspection], path: PathLike) -> None:
    """Draw a column for each table: its hubs, its top components and its words, on shared axes."""
    kind = check_plot(path, len(inspections))
    protect(*(file for inspection in inspections for file in inspection.inputs))
    figure = Figure(figsize=(0.8 + 3.2 * len(inspections), 8.6), layout="constrained")
    columns = figure.subplots(3, len(inspections), sharex="row", sharey="row", squeeze=False).T
    most = max(int(inspection.neighbor_counts.max()) for inspection in inspections)
    bins = np.arange(0, most + most // 40 + 2, most // 40 + 1)
    names = _short_names([inspection.file for inspection in inspections])
    for (hubs, components, cloud), inspection, name in zip(columns, inspections, names, strict=True):
        hubs.hist(inspection.neighbor_counts, bins=bins, log=True, color=BLUE)
        hubs.set_title(f"{textwrap.fill(name, 32)}\nhubness {inspection.hubness:.2f}", parse_math=False)
        hubs.set_xlabel(f"times among a word's {inspection.neighbors} nearest")
        shares = inspection.explained_variance
        components.bar(range(1, len(shares) + 1), shares, color=BLUE)
        components.set(title=f"isotropy {inspection.isotropy:.3f}", xlabel="principal component")
        components.xaxis.set_major_locator(MaxNLocator(integer=True))
        components.yaxis.set_major_formatter(PercentFormatter(1))
        _draw_words(cloud, inspection)
    for axes, label in zip(columns[0], ("words", "share of the variance", "second component"), strict=True):
        axes.set_ylabel(label)
    for axes in columns.flat:
        axes.spines[["top", "right"]].set_visible(False)
    columns[0][2].legend(loc="upper left", fontsize="small")
    with atomic_path(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a file's name may be in any script
        figure.savefig(temporary, format=kind, dpi=110)


def _draw_words(axes: Any, inspection: Inspection) -> None:
    hubs = np.argsort(-inspection.neighbor_counts, kind="stable")[:LISTED_HUBS]
    opacity = float(np.clip(2000 / inspection.words, 0.05, 0.8))
    axes.scatter(*inspection.projection.T, s=5, color=BLUE, alpha=opacity, linewidths=0, rasterized=True)
    axes.scatter(*inspection.projection[hubs].T, s=18, color=ORANGE, label="worst hubs")
    axes.scatter(0, 0, s=70, color="black", marker="+", label="origin")
    axes.set(title=f"mean cosine {round(inspection.mean_cosine, 3) + 0:.3f}", xlabel="first component")


def _short_names(paths: list[str]) -> list[str]:
    """The paths without the folders that they share."""
    shared = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
    return [os.path.relpath(path, shared) for path in paths]
