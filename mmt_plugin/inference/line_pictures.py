"""The pictures that come with some sentences: one for each, or a feature file for all."""

import logging
import os
from collections.abc import Sequence

from PIL import Image

from mmt_plugin.data.picture_files import ComputedPictures, FeatureMaker, Picture
from mmt_plugin.data.pictures import Pictures, StoredPictures, check_features, check_lines, rearranged
from mmt_plugin.errors import InputError
from mmt_plugin.features.extract.pictures import file_of
from mmt_plugin.features.lists import some
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.files import PathLike
from mmt_plugin.overwriting import protect

logger = logging.getLogger(__name__)


class LinePictures:
    """Checks that no sentence lacks its picture, and hands out the features of a few lines at a time.

    sources: each line's tokens. make: has the features that the model needs, which may be none.
    """

    def __init__(
        self,
        sources: Sequence[list[str]],
        images: Sequence[Picture | None] | None,
        features: PathLike | None,
        make: FeatureMaker,
        architecture: str,
        allow_missing: bool,
    ) -> None:
        self.images = images = _checked(images, len(sources))
        self._make, self._stored = make, None
        protect(features, *(file_of(image) for image in images if isinstance(image, str | os.PathLike)))
        given = any(image is not None for image in images)
        if not make.specs:
            if given or features is not None:
                logger.info(f"{architecture} translates from the text alone, so pictures are ignored.")
        elif features is not None:
            if given:
                raise InputError("There are both pictures and --image-features. Give only one of them.")
            self._stored = self._read(FeatureFile(features), sources, allow_missing)
        elif missing := [n + 1 for n, tokens in enumerate(sources) if tokens and images[n] is None]:
            which = (
                f"there is no picture for line {some(missing)}" if len(sources) > 1 else "--image is missing"
            )
            problem = f"{architecture} translates with a picture, and {which}."
            if not allow_missing:
                raise InputError(
                    f"{problem} Give it, or its features in --image-features (image_features in Python), "
                    "or --allow-missing-images to translate without."
                )
            logger.info(f"{problem} Going on without.")

    def of(self, lines: list[int]) -> Pictures | None:
        """The pictures of a data set that holds these lines."""
        if self._stored:
            return rearranged(self._stored, self._stored.pictures[lines])
        return ComputedPictures([self.images[n] for n in lines], self._make) if self._make.specs else None

    def _read(self, file: FeatureFile, sources: Sequence[list[str]], allow_missing: bool) -> StoredPictures:
        for spec in dict.fromkeys(self._make.specs):
            check_features(file, spec)
        lines = [" ".join(tokens) for tokens in sources]
        while len(lines) > file.lines and not lines[-1]:
            lines.pop()
        check_lines(file, lines, "input", allow_missing)
        return StoredPictures([file], (spec.kind for spec in self._make.specs))


def _checked(images: Sequence[Picture | None] | None, lines: int) -> Sequence[Picture | None]:
    if images is None:
        return [None] * lines
    if isinstance(images, str) or not all(
        isinstance(p, str | os.PathLike | Image.Image | None) for p in images
    ):
        raise TypeError(
            "A picture is a path, a PIL image or None, and several sentences take a list of them."
        )
    if len(images) != lines:
        raise InputError(f"There are {lines:,} sentences and {len(images):,} pictures. Give one for each.")
    return images
