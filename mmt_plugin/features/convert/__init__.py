"""From other people's feature files to ours, a few rows at a time."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace

import numpy as np

from mmt_plugin.errors import InputError
from mmt_plugin.features.convert.copying import DifferentRowsError, copy_rows
from mmt_plugin.features.convert.layouts import LAYOUTS, RowLayout, find_layout
from mmt_plugin.features.convert.matching import Matching, match_lines
from mmt_plugin.features.convert.sources import KIND_OF_KEY, FeatureArray, open_sources
from mmt_plugin.features.lists import count_written, fit_text, read_names, read_split, some
from mmt_plugin.features.origin import PRESETS, Origin
from mmt_plugin.features.sentences import TextRecord
from mmt_plugin.features.store import FeatureFile, times
from mmt_plugin.features.writer import Contents, check_output, write_features
from mmt_plugin.files import PathLike, iter_lines
from mmt_plugin.overwriting import guard_inputs

logger = logging.getLogger(__name__)


@guard_inputs()
def import_features(
    files: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    picture_list: PathLike | None = None,
    names: PathLike | None = None,
    text: PathLike | None = None,
    keys: Sequence[str] = (),
    layout: str | None = None,
    grid: tuple[int, int] | None = None,
    channels: int | None = None,
    preset: str | None = None,
    origin: Origin | None = None,
    allow_missing_images: bool = False,
) -> FeatureFile:
    """Convert pooled features, regions or both into one feature file, and return it.

    files: one or two of .npy, .npz, HDF5, MATLAB, torch or safetensors, or a folder of one for each picture.
    picture_list: each line's picture name. It selects rows that have names, and names rows that have none.
    names: a text file with each row's picture name, for files that lack them.
    text: the split's tokenised source text, by which training can tell splits of the same size apart.
    keys: the arrays to take from files that hold several.
    layout, grid, channels: how the regions are arranged, where the array's shape does not tell.
    preset, origin: what made the features, by a published set's name or spelt out.
    """
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if preset not in (None, *PRESETS) or layout not in (None, *LAYOUTS):
        raise InputError(f"The presets are {', '.join(PRESETS)}; the layouts are {', '.join(LAYOUTS)}.")
    check_output(output)
    keys = [key.lstrip("/") for key in keys]
    listed, record = read_split(picture_list, text) if picture_list else (None, TextRecord())
    sentences = list(iter_lines(text)) if text is not None and listed is None else []
    with ExitStack() as stack:
        sources = [
            source for path in paths for source in stack.enter_context(open_sources(path, keys, listed or ()))
        ]
        for key in set(keys) - {source.key for source in sources}:
            raise InputError(
                f"{some([str(path) for path in paths])}: no features named {key}. Correct --key."
            )
        if names is not None:
            row_names = read_names(names)
            sources = [_renamed(_turned_to(source, len(row_names)), row_names, names) for source in sources]
        elif lines := len(listed or ()) or count_written(sentences):
            sources = [_turned_to(source, lines) for source in sources]
        sources.sort(key=_pooled_first)
        layouts = _layouts(sources, layout, grid, channels, preset)
        matching = match_lines(sources, listed, picture_list, allow_missing_images)
        if listed is None and text is not None:
            record = fit_text(sentences, text, len(matching.rows), sources[0].array.label)
        elif listed is None:
            record = _own_text(sources)
        recorded = _origin(sources, preset, origin or Origin())

        def write(matching: Matching) -> None:
            contents = Contents(
                pictures=matching.pictures,
                shapes={found.kind: found.shape for found in layouts},
                rows=matching.rows,
                ids=matching.ids,
                text=record,
                grid=next((found.grid for found in layouts if found.grid), None),
                origin=recorded,
                boxes=matching.boxes,
            )
            with write_features(output, contents) as writer:
                copy_rows(
                    [source.array for source in sources], layouts, matching, writer, allow_missing_images
                )
                stack.close()  # A compressed file's checksum is verified now, before the output appears.

        try:
            write(matching)
        except DifferentRowsError:
            if matching.own_rows is None:
                raise
            logger.info("Rows with one name differ, as a picture's boxes do, so each line keeps its own row.")
            write(matching.by_boxes())
    return FeatureFile(output)


def _turned_to(source: FeatureArray, pictures: int) -> FeatureArray:
    """MATLAB's users put pictures along either end of an array, and only their number tells which."""
    turned = source.array.turned
    if turned and turned.shape[0] == pictures != source.array.shape[0]:
        return replace(source, array=turned)
    return source


def _pooled_first(source: FeatureArray) -> tuple[bool, int]:
    shape = source.array.shape[1:]
    return KIND_OF_KEY.get(source.key) == "spatial" or math.prod(shape) > max(shape), math.prod(shape)


def _renamed(source: FeatureArray, names: list[str], path: PathLike) -> FeatureArray:
    rows = source.array.shape[0]
    if len(names) != rows:
        raise InputError(
            f"{path} has {len(names):,} lines, but {source.array.label} has {rows:,} rows. "
            "Give --names a name for each row, in their order."
        )
    if "" in names:
        raise InputError(f"{path}, line {names.index('') + 1}: blank. Give --names a name for each row.")
    return replace(source, names=names)


def _layouts(
    sources: list[FeatureArray],
    layout: str | None,
    grid: tuple[int, int] | None,
    channels: int | None,
    preset: str | None,
) -> list[RowLayout]:
    """Each source's layout. The flags are for the last source, which holds the regions if any does."""
    found = []
    for source in sources:
        flags = (
            (layout, grid or source.grid, channels) if source is sources[-1] else (None, source.grid, None)
        )
        if source.key == "spatial" and len(source.array.shape) == 3 and not flags[0]:
            flags = ("channels-last", *flags[1:])
        found.append(find_layout(source.array, KIND_OF_KEY.get(source.key), *flags))
    if len({each.kind for each in found}) != len(found) or not found:
        held = [f"{source.array.label} is {each.kind}" for source, each in zip(sources, found, strict=True)]
        raise InputError(
            f"A feature file takes one global and one spatial array, but {some(held)}. "
            "Import each split by itself, and choose among a file's arrays with --key."
        )
    for index, (source, each) in enumerate(zip(sources, found, strict=True)):
        if preset is not None:
            published = PRESETS[preset]
            if each.shape != published.shapes[each.kind]:
                raise InputError(
                    f"{source.array.label} is {times(source.array.shape)}, but {preset}'s {each.kind} "
                    f"features are {times(published.shapes[each.kind])} a picture. Leave out --preset."
                )
            if each.kind == "spatial" and each.grid is None:
                found[index] = replace(each, grid=published.grid)
        order = "" if each.kind == "global" else f", channels {'first' if each.channels_first else 'last'}"
        logger.info(
            "Reading %s, %s, as %s%s.", source.array.label, times(source.array.shape), each.kind, order
        )
    return found


def _own_text(sources: list[FeatureArray]) -> TextRecord:
    stated = [
        [values for values in field if values is not None]
        for field in zip(*(source.text for source in sources), strict=True)
    ]
    if any(field and not np.array_equal(field[0], field[-1]) for field in stated):
        raise InputError(
            f"{sources[0].array.label} and {sources[-1].array.label} were made for different texts. "
            "Give the features of one split."
        )
    return TextRecord(*(field[0] if field else None for field in stated))


def _origin(sources: list[FeatureArray], preset: str | None, given: Origin) -> Origin:
    claims = {"the flags": given, **({f"--preset {preset}": PRESETS[preset].origin} if preset else {})}
    # What one file says of itself does not vouch for the other.
    vouched = any(claim.known for claim in claims.values()) or all(source.origin.known for source in sources)
    claims |= {source.array.label: source.origin for source in sources}
    merged = Origin()
    for claimant, claim in claims.items():
        if merged.differs_from(claim):
            raise InputError(
                f"The origin is {claim} according to {claimant}, but also {merged}. "
                "A feature file has one origin: correct the flags, or give files from the same weights."
            )
        merged = Origin(
            *(ours or theirs for ours, theirs in zip(astuple(merged), astuple(claim), strict=True))
        )
    if not vouched:
        merged = replace(merged, weights=None)
        logger.warning(
            "The features' origin is unknown, so nothing can notice if they are mixed with others. "
            "--preset or --weights records it."
        )
    return merged
