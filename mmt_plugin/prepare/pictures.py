"""Each split's feature file: extracted from its pictures, or a link to one that exists."""

import os
from collections.abc import Callable, Sequence
from dataclasses import astuple
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.features.extract import SplitPictures
from mmt_plugin.features.lists import bare_name
from mmt_plugin.features.regions import split_region
from mmt_plugin.features.sentences import TextRecord, check_line_count, check_sentences, fingerprints
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.features.store import KINDS, FeatureFile
from mmt_plugin.prepare.folder import OutputFolder, checksum
from mmt_plugin.prepare.input.splits import Split
from mmt_plugin.prepare.settings import DEFAULT_WEIGHTS, PictureSettings


class NoFeatures:
    """The steps that the two other classes fill in, in their order. Making one reads and checks its input."""

    def claim(self, folder: OutputFolder, trained_on: FeatureSpec | None) -> None:
        """trained_on: the features of the checkpoint in --like."""

    def check_tokens(self, source_of: Callable[[Split], list[str]]) -> None:
        """source_of: gives a split's source lines as they will be binarised."""

    def write(self, folder: OutputFolder) -> None:
        """Add the files that are missing."""


class ExtractedFeatures(NoFeatures):
    def __init__(self, splits: Sequence[Split], images: str, settings: PictureSettings) -> None:
        self._splits, self._settings = splits, settings
        self._kinds = KINDS if settings.kinds == "both" else (settings.kinds,)
        self._pictures = [
            SplitPictures(
                split.pictures or [],
                images,
                split.listed_in,
                settings.allow_missing_images,
                split.numbers,
                blank_is_fault=False,
            )
            for split in splits
        ]

    def claim(self, folder: OutputFolder, trained_on: FeatureSpec | None) -> None:
        from mmt_plugin.features.backbone import Backbone

        given = self._settings
        if not trained_on:
            weights = given.weights or (None if given.backbone else DEFAULT_WEIGHTS)
            self._network = Backbone(
                given.backbone, weights, preprocessing=given.preprocessing, device=given.device
            )
        elif given.backbone or given.preprocessing or trained_on.kind not in self._kinds:
            raise InputError(
                f"--like takes the checkpoint's backbone, and needs `{trained_on.kind}` features. Leave out "
                "--backbone, --preprocessing and --kinds."
            )
        else:
            self._network = Backbone.like([trained_on], given.weights, device=given.device)
        origin = astuple(self._network.origin.canonical())
        for split, pictures in zip(self._splits, self._pictures, strict=True):
            made_from = checksum([origin, self._kinds, pictures.digest, pictures.ids, pictures.rows.tolist()])
            _claim(folder, split, made_from)

    def write(self, folder: OutputFolder) -> None:
        for split, pictures in zip(self._splits, self._pictures, strict=True):
            if not folder.has(split.feature_file):
                (output := folder.path / split.feature_file).unlink(missing_ok=True)  # a dead link
                # Without token counts, the file is the same for every tokenisation.
                text = TextRecord(sentences=fingerprints(split.source))
                pictures.extract(self._network, output, self._kinds, text, self._settings.batch_size)


class LinkedFeatures(NoFeatures):
    def __init__(self, splits: Sequence[Split], template: str) -> None:
        if "{split}" not in template and len(splits) > 1:
            raise InputError(f"--features {template} must name a file for each split. Put {{split}} in it.")
        self._splits = splits
        self._files = {
            s.name: FeatureFile(Path(template.replace("{split}", s.name)).expanduser()) for s in splits
        }
        for split in splits:
            file = self._files[split.name]
            check_line_count(file, len(split.source), split.name)
            if file.sentences is not None:
                check_sentences(file, split.source, split.name, split.target)
            _check_names(file, split)

    def claim(self, folder: OutputFolder, trained_on: FeatureSpec | None) -> None:
        from mmt_plugin.data.pictures import check_features

        first = self._files[self._splits[0].name]
        for split in self._splits:
            file, link = self._files[split.name], folder.path / split.feature_file
            kind = next((kind for kind in first.kinds if kind in file.kinds), first.kinds[0])
            if trained_on or file is not first:
                check_features(file, trained_on or FeatureSpec.of(first, kind))
            if not (link.exists() and link.samefile(file.path)):
                _claim(folder, split, "a link")
                if link.exists():
                    raise InputError(f"{link} leads to another file than {file.path}. Give another --output.")

    def check_tokens(self, source_of: Callable[[Split], list[str]]) -> None:
        for split in self._splits:
            if (file := self._files[split.name]).sentences is None and file.lengths is not None:
                check_sentences(file, source_of(split), split.name)

    def write(self, folder: OutputFolder) -> None:
        for split in self._splits:
            if not (link := folder.path / split.feature_file).exists():
                link.unlink(missing_ok=True)  # a link whose file has moved
                link.symlink_to(
                    os.path.relpath(self._files[split.name].path.resolve(), folder.path.resolve())
                )


def read_features(splits: Sequence[Split], settings: PictureSettings) -> NoFeatures:
    if settings.images:
        return ExtractedFeatures(splits, settings.images, settings)
    return LinkedFeatures(splits, settings.features) if settings.features else NoFeatures()


def _claim(folder: OutputFolder, split: Split, made_from: str) -> None:
    folder.claim(f"the features of `{split.name}`", made_from, [split.feature_file])


def _check_names(file: FeatureFile, split: Split) -> None:
    """Where both name a line's picture, it must be the same one."""
    if not file.ids or not split.pictures:
        return
    for number, name, row in zip(split.numbers, split.pictures, file.rows.tolist(), strict=True):
        stored = file.ids[row] if row >= 0 else ""
        # An imported file may hold the features of a picture's boxes under the picture's plain name.
        if name and stored and bare_name(stored) not in (bare_name(name), bare_name(split_region(name)[0])):
            raise InputError(
                f"{split.listed_in}, line {number}: the picture is {name}, but {file.path} has {stored} for "
                "that sentence. Give this split's features, or its pictures in --images."
            )
