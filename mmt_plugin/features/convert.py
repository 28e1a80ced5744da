"""From other people's feature files to ours, a few rows at a time."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace
from itertools import groupby

import numpy as np

from mmt_plugin.errors import InputError
from mmt_plugin.features.arrays import Array
from mmt_plugin.features.layouts import LAYOUTS, Layout, find_layout
from mmt_plugin.features.lists import count_tokens, fit_lengths, read_names, read_split, some
from mmt_plugin.features.matching import Matching, match_lines
from mmt_plugin.features.origin import PRESETS, Origin
from mmt_plugin.features.sources import KIND_OF_KEY, Source, open_sources
from mmt_plugin.features.store import FeatureFile, Features, all_finite, describe_fault, times
from mmt_plugin.features.writer import Contents, RowWriter, check_output, write_features
from mmt_plugin.files import PathLike
from mmt_plugin.overwriting import guard_inputs
from mmt_plugin.progress import progress

logger = logging.getLogger(__name__)

BLOCK_BYTES, MAX_BLOCK_BYTES = 16 << 20, 512 << 20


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

    files: one or two of .npy, .npz, HDF5, torch or safetensors, or a folder with a .npy for each picture.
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
    listed, lengths = read_split(picture_list, text) if picture_list else (None, None)
    with ExitStack() as stack:
        sources = [
            source for path in paths for source in stack.enter_context(open_sources(path, keys, listed or ()))
        ]
        for key in set(keys) - {source.key for source in sources}:
            raise InputError(
                f"{some([str(path) for path in paths])}: no features named {key}. Correct --key."
            )
        if names is not None:
            sources = [_renamed(source, names) for source in sources]
        sources.sort(key=_pooled_first)
        layouts = _layouts(sources, layout, grid, channels, preset)
        matching = match_lines(sources, listed, picture_list, allow_missing_images)
        if listed is None and text is not None:
            lengths = fit_lengths(count_tokens(text), text, len(matching.rows), sources[0].array.label)
        elif listed is None:
            lengths = _own_lengths(sources)
        contents = Contents(
            pictures=matching.pictures,
            shapes={found.kind: found.shape for found in layouts},
            rows=matching.rows,
            ids=matching.ids,
            lengths=lengths,
            grid=next((found.grid for found in layouts if found.grid), None),
            origin=_origin(sources, preset, origin or Origin()),
        )
        with write_features(output, contents) as writer:
            for source, found, copies in zip(sources, layouts, matching.copies, strict=True):
                with progress(f"Importing {found.kind}", len(copies)) as advance:
                    _copy(source.array, found, copies, matching, writer, advance)
            stack.close()  # A compressed file's checksum is verified now, before the output appears.
    return FeatureFile(output)


def _pooled_first(source: Source) -> tuple[bool, int]:
    shape = source.array.shape[1:]
    return KIND_OF_KEY.get(source.key) == "spatial" or math.prod(shape) > max(shape), math.prod(shape)


def _renamed(source: Source, path: PathLike) -> Source:
    rows = source.array.shape[0]
    names = read_names(path)
    if len(names) != rows:
        raise InputError(
            f"{path} has {len(names):,} lines, but {source.array.label} has {rows:,} rows. "
            "Give --names a name for each row, in their order."
        )
    if "" in names:
        raise InputError(f"{path}, line {names.index('') + 1}: blank. Give --names a name for each row.")
    return replace(source, names=names)


def _layouts(
    sources: list[Source],
    layout: str | None,
    grid: tuple[int, int] | None,
    channels: int | None,
    preset: str | None,
) -> list[Layout]:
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


def _own_lengths(sources: list[Source]) -> np.ndarray | None:
    stated = [source.lengths for source in sources if source.lengths is not None]
    if stated and not np.array_equal(stated[0], stated[-1]):
        raise InputError(
            f"{sources[0].array.label} and {sources[-1].array.label} were made for different texts. "
            "Give the features of one split."
        )
    return stated[0] if stated else None


def _origin(sources: list[Source], preset: str | None, given: Origin) -> Origin:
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


def _copy(
    array: Array,
    layout: Layout,
    copies: list[tuple[int, int]],
    matching: Matching,
    writer: RowWriter,
    advance: Callable[[float], None],
) -> None:
    """Copy each picture's first row, and check that any later row of that picture is the same."""
    first_rows: dict[int, int] = {}
    empty = []
    for block in _blocks(array, copies):
        start = block[0][0]
        stored = layout.arrange(array.read(start, block[-1][0] + 1))
        for row, picture in block:
            name = f" ({matching.ids[picture]})" if matching.ids else ""
            with np.errstate(over="ignore"):
                values = np.ascontiguousarray(stored[row - start], dtype=np.float16)
            if not all_finite(values):
                raise InputError(
                    f"{array.label}: row {row}{name} holds {describe_fault(stored[row - start])}. "
                    "Compute it again, or scale all features down if they are too large."
                )
            if first_rows.setdefault(picture, row) == row:
                writer.write(layout.kind, picture, values[None])
                empty += [] if values.view(np.uint16).max() else [row]
            elif not _alike(values, writer.read(layout.kind, picture, layout.shape)):
                raise InputError(
                    f"{array.label}: rows {first_rows[picture]} and {row} have one name{name} but different "
                    "features, so the names are not theirs. Give the list that belongs to these rows."
                )
        advance(len(block))
    if empty:
        logger.warning("%s: these rows are all zeros, so they show nothing: %s.", array.label, some(empty))


def _blocks(array: Array, copies: list[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
    """Runs of rows to read at once. They follow the file's chunks, so that each is unpacked once."""
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    chunks = max(1, BLOCK_BYTES // (row_bytes * array.chunk_rows))
    size = max(1, min(chunks * array.chunk_rows, MAX_BLOCK_BYTES // row_bytes))
    for _, block in groupby(copies, key=lambda copy: copy[0] // size):
        yield list(block)


def _alike(one: Features, other: Features) -> bool:
    """Whether two rows differ only as one picture's do from batch to batch on a GPU."""
    ours, theirs = one.astype(np.float32), other.astype(np.float32)
    return bool(np.linalg.norm(ours - theirs) <= 0.02 * np.linalg.norm(ours))
