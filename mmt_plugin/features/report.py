"""Describing a feature file, and checking all its rows."""

import math
from dataclasses import dataclass

import numpy as np

from mmt_plugin.features.store import FeatureFile, Origin
from mmt_plugin.files import PathLike
from mmt_plugin.progress import progress

BLOCK_VALUES = 1 << 21
_FLOAT16_OVERFLOW = 65520  # the least magnitude that rounds to infinity


@dataclass(frozen=True)
class KindReport:
    """One kind of features. Rows count from 0. The figures are over the rows without NaN or overflow."""

    shape: tuple[int, ...]  # P x D or P x L x C
    dtype: str
    minimum: float | None
    mean: float | None
    maximum: float | None
    nan_rows: list[int]
    overflow_rows: list[int]  # infinite, or too large for float16
    zero_rows: list[int]


@dataclass(frozen=True)
class FeatureReport:
    path: str
    bytes: int
    lines: int
    pictures: int
    lines_without_picture: int
    has_ids: bool
    has_lengths: bool
    has_sentences: bool
    grid: tuple[int, int] | None
    origin: Origin
    kinds: dict[str, KindReport]

    @property
    def usable(self) -> bool:
        """Whether training can read every row."""
        return not any(kind.nan_rows or kind.overflow_rows for kind in self.kinds.values())


def describe_features(file: FeatureFile | PathLike) -> FeatureReport:
    """Read a feature file once through, and report what it holds and which rows are faulty."""
    if not isinstance(file, FeatureFile):
        file = FeatureFile(file)
    try:
        kinds = {kind: _check(file, kind) for kind in file.kinds}
    finally:
        file.close()
    return FeatureReport(
        path=str(file.path),
        bytes=file.path.stat().st_size,
        lines=file.lines,
        pictures=file.pictures,
        lines_without_picture=int((file.rows < 0).sum()),
        has_ids=file.ids is not None,
        has_lengths=file.lengths is not None,
        has_sentences=file.sentences is not None,
        grid=file.grid,
        origin=file.origin,
        kinds=kinds,
    )


def _check(file: FeatureFile, kind: str) -> KindReport:
    step = max(1, BLOCK_VALUES // math.prod(file.shape(kind)))
    lows, means, highs = np.empty((3, file.pictures))
    with progress(f"Checking {kind}", file.pictures) as advance, np.errstate(all="ignore"):
        for start in range(0, file.pictures, step):
            stored = file.stored(kind, start, start + step)
            rows = stored.reshape(len(stored), -1).astype(np.result_type(stored, np.float32), copy=False)
            block = slice(start, start + step)
            lows[block], means[block], highs[block] = rows.min(1), rows.mean(1), rows.max(1)
            advance(len(rows))
        peaks = np.maximum(-lows, highs)  # NaN where the row holds one
        sound, zero = peaks < _FLOAT16_OVERFLOW, peaks.astype(np.float16) == 0
    return KindReport(
        shape=(file.pictures, *file.shape(kind)),
        dtype=stored.dtype.name,
        minimum=float(lows[sound].min()) if sound.any() else None,
        mean=float(means[sound].mean()) if sound.any() else None,
        maximum=float(highs[sound].max()) if sound.any() else None,
        nan_rows=np.flatnonzero(np.isnan(peaks)).tolist(),
        overflow_rows=np.flatnonzero(peaks >= _FLOAT16_OVERFLOW).tolist(),
        zero_rows=np.flatnonzero(zero).tolist(),
    )
