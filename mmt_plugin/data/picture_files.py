"""Pictures that come as files beside the sentences, and whose features are computed as they are needed."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mmt_plugin.data.pictures import Indices
from mmt_plugin.errors import InputError
from mmt_plugin.features.extract.pictures import PictureFolder, UnusablePictureError, file_of
from mmt_plugin.features.lists import is_picture_name, picture_name
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.features.store import Features
from mmt_plugin.files import PathLike
from mmt_plugin.overwriting import protect

if TYPE_CHECKING:
    from mmt_plugin.features.backbone import Backbone

Picture = PathLike | Image.Image

BACKBONE_BATCH = 4
# As spreadsheets save a cell with a comma or a quote. A space after the first quote makes it a token.
_QUOTED_CELL = re.compile(r'"(?! )([^"]*(?:""[^"]*)*)"')


class PictureFinder:
    """Finds the pictures that `text<TAB>picture` or `picture<TAB>text` lines name, in any of some folders."""

    def __init__(self, *folders: PathLike) -> None:
        self._folders = [PictureFolder(folder) for folder in folders]

    def split(self, line: str, has_picture: bool) -> tuple[str, str]:
        """A line's text and its picture's name, which may be "".

        Sentences can hold tabs too, so the picture is the last or the first column: the one that ends like a
        picture's name or is a file. If neither does, it is the last where the line must have a picture.
        """
        if "\t" not in line:
            return line, ""
        cells = line.split("\t")
        while len(cells) > 2 and not cells[-1].strip():
            cells.pop()
        last, first = picture_name(cells[-1]), picture_name(cells[0])
        for_last, for_first = ((is_picture_name(name), bool(self._matches(name))) for name in (last, first))
        # Words that only end like a name are a sentence.
        if for_first > for_last and (" " not in first or self._matches(first)):
            text, name = "\t".join(cells[1:]), first
        elif has_picture or any(for_last) or not last:
            text, name = "\t".join(cells[:-1]), last
        else:
            return line, ""
        protect(*map(file_of, self._matches(name)))  # even if the model reads no pictures
        quoted = _QUOTED_CELL.fullmatch(text)
        return quoted[1].replace('""', '"') if quoted else text, name

    def find(self, name: str) -> Path:
        """The one file that a name means."""
        matches = self._matches(name)
        if not matches:
            return self._folders[0].find(name)  # which says what is wrong
        if not all(os.path.samefile(file_of(matches[0]), file_of(other)) for other in matches[1:]):
            raise InputError(
                f"{name} could be {' or '.join(map(os.path.abspath, matches))}. Give the folder in --images."
            )
        return matches[0]

    def _matches(self, name: str) -> list[Path]:
        matches = []
        for folder in self._folders:
            try:
                matches.append(folder.find(os.path.expanduser(name)))
            except (UnusablePictureError, OSError, ValueError):
                continue
        return matches


class FeatureMaker:
    """Computes features as some models' training features were made. The backbone is loaded on first use.

    weights: the backbone's, needed where the checkpoint has only a local file's checksum, or no origin.
    """

    def __init__(
        self, specs: Sequence[FeatureSpec], weights: PathLike | None, device: str | torch.device
    ) -> None:
        self.specs, self._weights, self._device = list(specs), weights, device

    @cached_property
    def backbone(self) -> "Backbone":
        from mmt_plugin.features.backbone import Backbone  # torchvision takes seconds to import

        return Backbone.like(self.specs, self._weights, device=self._device)

    def __call__(self, pictures: Sequence[Picture]) -> dict[str, Features]:
        """By kind, the features of P pictures and then a row of zeros: (P + 1) x D or (P + 1) x L x C."""
        features = {s.kind: np.zeros((len(pictures) + 1, *s.shape), dtype=np.float16) for s in self.specs}
        for start in range(0, len(pictures), BACKBONE_BATCH):
            some = pictures[start : start + BACKBONE_BATCH]
            for kind, values in self.backbone.features(some, list(features)).items():
                features[kind][start : start + len(some)] = values
        return features


class ComputedPictures:
    """The `Pictures` of a few lines, held in memory. A picture that several lines share is computed once."""

    def __init__(self, pictures: Sequence[Picture | None], make: FeatureMaker) -> None:
        distinct = {_key(picture): picture for picture in pictures if picture is not None}
        numbers = {key: number for number, key in enumerate(distinct)}
        self.pictures = np.array([-1 if picture is None else numbers[_key(picture)] for picture in pictures])
        self._features = make(list(distinct.values()))

    def batch(self, lines: Indices) -> dict[str, Tensor]:
        pictures = self.pictures[lines]
        inputs = {f"{kind}_features": values[pictures] for kind, values in self._features.items()}
        return {name: torch.from_numpy(values) for name, values in {"pictures": pictures, **inputs}.items()}


def _key(picture: Picture) -> int | str:
    return id(picture) if isinstance(picture, Image.Image) else os.fspath(picture)
