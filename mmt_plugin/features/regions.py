"""Names that end in `#xywh=X,Y,W,H`, and so mean a region of a picture (W3C Media Fragments 1.0)."""

import math
import re
from fractions import Fraction

_FRAGMENT = re.compile(r"[#&](xywh\b[^/\\]*)$", re.IGNORECASE)
# The standard allows only digits. Detectors and spreadsheets also write signs and decimals.
_NUMBER = r"(-?\d{1,12}(?:\.\d{1,20})?)"
_REGION = re.compile(rf"#xywh=(percent:)?{','.join([_NUMBER] * 4)}")


def split_region(name: str) -> tuple[str, str]:
    """A name without its region, and the region ("#xywh=...", or "") in one spelling, so that two compare."""
    if not (match := _FRAGMENT.search(name)):
        return name, ""
    region = re.sub(r"\s*([=:,])\s*", r"\1", match[1].lower()).replace("=pixel:", "=")
    return name[: match.start()], "#" + re.sub(r"\.0+\b", "", region)


def region_box(region: str, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The left, top, right and bottom edges of a region in a picture of `size` (width, height).

    The corner is rounded down and the size up, and what reaches past the picture is cut off. A faulty region
    raises ValueError with the reason, where the standard would take the whole picture in its place.
    """
    if not (match := _REGION.fullmatch(region)):
        raise ValueError("not a region: write #xywh=X,Y,W,H in pixels, or #xywh=percent:X,Y,W,H")
    units = [Fraction(side, 100) if match[1] else 1 for side in size] * 2
    x, y, width, height = (
        Fraction(text) * unit for text, unit in zip(match.groups()[1:], units, strict=True)
    )
    if width <= 0 or height <= 0:
        raise ValueError("an empty region: its width and height must be above 0")
    left, top = math.floor(x), math.floor(y)
    right, bottom = min(left + math.ceil(width), size[0]), min(top + math.ceil(height), size[1])
    left, top = max(left, 0), max(top, 0)
    if left >= right or top >= bottom:
        raise ValueError(f"a region outside the picture, which is {size[0]} wide and {size[1]} high")
    return left, top, right, bottom
