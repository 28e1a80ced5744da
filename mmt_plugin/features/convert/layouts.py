"""How the values of one picture are arranged in someone's array."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.convert.arrays import Array
from mmt_plugin.features.store import times

LAYOUTS = ("global", "channels-first", "channels-last")
MAX_POOLED_SIZE = 16_384  # VGG's 4096 is the largest in use, and its 512 x 7 x 7 the smallest grid


@dataclass(frozen=True)
class RowLayout:
    kind: str
    shape: tuple[int, ...]  # in our file: (D,) or (L, C)
    channels_first: bool = False
    grid: tuple[int, int] | None = None

    def arrange(self, rows: NDArray[Any]) -> NDArray[Any]:
        """B rows as they are stored, as B x D or B x L x C."""
        if self.channels_first:
            return rows.reshape(len(rows), *reversed(self.shape)).transpose(0, 2, 1)
        return rows.reshape(len(rows), *self.shape)


def find_layout(
    array: Array,
    kind: str | None = None,
    layout: str | None = None,
    grid: tuple[int, int] | None = None,
    channels: int | None = None,
) -> RowLayout:
    """The layout that an array's shape and the user's flags give. It asks where two readings are likely.

    kind: what the array's name says that it holds. layout: one of LAYOUTS.
    """
    shape, size = array.shape[1:], math.prod(array.shape[1:])
    it_is = f"{array.label} is {times(array.shape)}"
    is_vector = size == max(shape)
    if layout == "global" or (is_vector and not (layout or grid or channels) and kind != "spatial"):
        if grid or channels:
            raise InputError("--grid and --channels are for regions. Leave them out with --layout global.")
        if layout is None and kind is None and size > MAX_POOLED_SIZE:
            raise _flattened(it_is, size)
        return RowLayout("global", (size,))
    while len(shape) > 3 and 1 in shape[:-1]:
        shape = shape[: shape.index(1)] + shape[shape.index(1) + 1 :]
    if len(shape) > 3:
        raise InputError(f"{it_is}, which has too many axes. Give pictures x regions x channels.")
    if len(shape) == 1:
        if layout is None or not (grid or channels):
            raise _flattened(it_is, size)
        width = channels or size // math.prod(grid or ())
        if not width or size % width:
            raise InputError(f"{it_is}, which --grid or --channels does not divide. Correct the flag.")
        shape = (width, size // width) if layout == "channels-first" else (size // width, width)

    readings = [
        RowLayout("spatial", (math.prod(places), width), first, _as_grid(places) or grid)
        for first, width, places in ((False, shape[-1], shape[:-1]), (True, shape[0], shape[1:]))
        if layout in (None, "channels-first" if first else "channels-last")
        and channels in (None, width)
        and (grid is None or places in (grid, (math.prod(grid),)))
    ]
    if not readings:
        raise InputError(f"{it_is}, which does not fit --layout, --grid and --channels. Correct the flags.")
    if len(readings) == 1:
        return readings[0]
    first = _goes_first(shape)
    if first is None:
        raise InputError(
            f"{it_is}, and either end could be the channels. Give --layout channels-first if there are "
            f"{shape[0]} channels before the regions, "
            f"or --layout channels-last if there are {shape[-1]} after them."
        )
    return readings[first]


def _as_grid(places: tuple[int, ...]) -> tuple[int, int] | None:
    return (places[0], places[1]) if len(places) == 2 else None


def _goes_first(shape: tuple[int, ...]) -> bool | None:
    """Whether the channels come before the regions; None if the shape does not tell."""
    if len(shape) == 2:
        # L x C is the rule, but 1024 x 196 is hardly 1024 regions: a usual width, then a square's places.
        width, places = shape
        is_square = places > 8 and places - math.isqrt(places) ** 2 <= 1  # ViT adds a class token
        return None if width % 128 == 0 and width > places and is_square else False
    front, middle, back = shape
    if (front == middle) != (middle == back):
        return middle == back
    if max(front, back) >= max(128, 4 * min(front, back), 4 * middle):
        return front > back
    return None


def _flattened(it_is: str, size: int) -> InputError:
    side = next((side for side in (14, 7, 8, 16) if size % (side * side) == 0), None)
    return InputError(
        f"{it_is}, which looks like flattened regions, and their order can't be told. Give --layout "
        f"channels-first or channels-last, with --grid {f'{side}x{side} (or another)' if side else 'HxW'} "
        "or --channels; or --layout global if each row is one vector."
    )
