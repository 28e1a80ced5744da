"""Each line's picture, and its features as a batch needs them."""

import copy
import logging
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mmt_plugin.errors import InputError
from mmt_plugin.features.sentences import check_sentences
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.features.store import FeatureFile, times

logger = logging.getLogger(__name__)

Indices = NDArray[np.int64]


class Pictures(Protocol):
    def batch(self, lines: Indices) -> dict[str, Tensor]:
        """The models' inputs for B lines.

        "pictures": B, equal numbers for the same picture and -1 for none; "global_features": B x D and
        "spatial_features": B x L x C as they are needed, float16, zero for a line without a picture.
        """


class StoredPictures:
    """The pictures in feature files, whose lines follow one another as the split's parts do.

    `pictures` holds each line's picture, numbered through all the files, or -1.
    """

    def __init__(self, files: Sequence[FeatureFile], kinds: Iterable[str]) -> None:
        self.files, self.kinds = list(files), sorted(set(kinds))
        self.starts = np.cumsum([0, *(file.pictures for file in files)])
        self.pictures: Indices = np.concatenate(
            [
                np.where(file.rows < 0, -1, file.rows + start)
                for file, start in zip(files, self.starts, strict=False)
            ]
        )
        # Other people's files store a picture once for each of its captions.
        names = [
            name or (index, row) for index, file in enumerate(files) for row, name in enumerate(_names(file))
        ]
        first: dict[object, int] = {}
        self._identity = np.array([*(first.setdefault(name, row) for row, name in enumerate(names)), -1])

    def batch(self, lines: Indices) -> dict[str, Tensor]:
        pictures = self.pictures[lines]
        features = {f"{kind}_features": self.read(kind, pictures) for kind in self.kinds}
        return {"pictures": torch.from_numpy(self.identities(pictures)), **features}

    def identities(self, pictures: Indices) -> Indices:
        """For each picture the first that has its name; -1 stays."""
        return self._identity[pictures]

    def read(self, kind: str, pictures: Indices) -> Tensor:
        """The features of pictures numbered as in `pictures`."""
        if len(self.files) == 1:
            return torch.from_numpy(self.files[0].read(kind, pictures))
        features = np.zeros((len(pictures), *self.files[0].shape(kind)), dtype=np.float16)
        for file, start in zip(self.files, self.starts, strict=False):
            here = (start <= pictures) & (pictures < start + file.pictures)
            features[here] = file.read(kind, pictures[here] - start)
        return torch.from_numpy(features)


def rearranged(stored: StoredPictures, pictures: Indices) -> StoredPictures:
    """The same feature files, for lines that have these pictures; -1 is none."""
    other = copy.copy(stored)
    other.pictures = pictures
    return other


def _names(file: FeatureFile) -> Sequence[str]:
    return file.ids if file.ids and not file.boxes else [""] * file.pictures


def check_features(file: FeatureFile, spec: FeatureSpec) -> None:
    """Refuse features of another size or origin than a model's own."""
    shape = file.shape(spec.kind)
    if shape != spec.shape:
        raise InputError(
            f"{file.path} has `{spec.kind}` features of size {times(shape)}, but the model's training "
            f"features have size {times(spec.shape)}. Make all splits with the same backbone ({spec.origin})."
        )
    if file.origin.conflicts_with(spec.origin):
        raise InputError(
            f"The features in {file.path} come from {file.origin}, but the model's training features from "
            f"{spec.origin}. Other weights give unrelated features: extract this split with the same ones."
        )
    if not (file.origin.known and spec.origin.known):
        unknown = "the training features" if file.origin.known else f"the features in {file.path}"
        logger.warning(f"The origin of {unknown} is unknown, so nothing shows if the splits' weights differ.")


def check_lines(
    file: FeatureFile,
    source: Sequence[str],
    split: str,
    allow_missing: bool,
    target: Iterable[str] | None = None,
) -> None:
    """Refuse features that belong to other lines. source, target: the lines' tokens, joined by spaces."""
    check_sentences(file, source, split, target)
    missing = np.flatnonzero(file.rows < 0) + 1
    if len(missing):
        lines = ", ".join(map(str, missing[:5])) + (" and more" if len(missing) > 5 else "")
        problem = f"{file.path} has no picture for {len(missing)} of {file.lines} lines (line {lines})."
        if not allow_missing:
            raise InputError(f"{problem} Add them, or give --allow-missing-images to go on without.")
        logger.warning(problem)
