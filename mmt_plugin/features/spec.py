"""What a checkpoint records of the features that its model reads."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from mmt_plugin.features.origin import Origin
from mmt_plugin.features.store import FeatureFile


@dataclass(frozen=True)
class FeatureSpec:
    """The features that a model was trained on."""

    kind: str
    shape: tuple[int, ...]  # of one picture: (D,) or (L, C)
    grid: tuple[int, int] | None
    origin: Origin

    @classmethod
    def of(cls, file: FeatureFile, kind: str) -> "FeatureSpec":
        shape = tuple(int(size) for size in file.shape(kind))
        return cls(kind, shape, file.grid if kind == "spatial" else None, file.origin)

    def to_plain(self) -> dict[str, Any]:
        grid = list(self.grid) if self.grid else None
        return {"kind": self.kind, "shape": list(self.shape), "grid": grid, "origin": asdict(self.origin)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "FeatureSpec":
        grid = tuple(plain["grid"]) if plain["grid"] else None
        return cls(plain["kind"], tuple(plain["shape"]), grid, Origin(**plain["origin"]))
