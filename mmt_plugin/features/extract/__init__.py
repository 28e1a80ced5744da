"""From a folder of pictures to a feature file."""

import hashlib
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from mmt_plugin.errors import InputError
from mmt_plugin.features.extract.pictures import PictureFolder, UnusablePictureError, file_of, open_picture
from mmt_plugin.features.lists import BLANK_LINE, number_pictures, read_split, settle_faults, without_suffix
from mmt_plugin.features.origin import PicturePreprocessing
from mmt_plugin.features.sentences import TextRecord
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.features.store import KINDS, FeatureFile
from mmt_plugin.features.writer import Contents, RowWriter, check_output, write_features_resumably
from mmt_plugin.files import PathLike, sha256_of
from mmt_plugin.overwriting import guard_inputs, protect
from mmt_plugin.progress import progress

if TYPE_CHECKING:
    from mmt_plugin.features.backbone import Backbone

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 4, 64
SAVE_EVERY_SECONDS = 2.0


@guard_inputs()
def extract_features(
    images: PathLike,
    picture_list: PathLike,
    output: PathLike,
    *,
    text: PathLike | None = None,
    kinds: Sequence[str] = KINDS,
    backbone: str | None = None,
    weights: PathLike | None = None,
    preprocessing: PicturePreprocessing | str | None = None,
    like: FeatureSpec | None = None,
    allow_missing_images: bool = False,
    batch_size: int | None = None,
    device: str | None = None,
) -> FeatureFile:
    """Compute the features of a split's pictures, each once, and return the file that holds them.

    images: the folder. picture_list: a text file with each line's picture name.
    text: the split's source text, by which training can tell splits of the same size apart.
    allow_missing_images: mark lines whose picture is missing or broken as having none, instead of stopping.
    like: a model's training features, whose origin takes the place of `backbone` and `preprocessing`.
    `Backbone` explains the other arguments. An interrupted call goes on where it stopped.
    """
    if like and (backbone or preprocessing):
        raise InputError(
            "--like sets the backbone and preprocessing. Leave out --backbone and --preprocessing."
        )
    check_kinds(kinds)
    names, record = read_split(picture_list, text)
    protect(weights)
    check_output(output)
    pictures = SplitPictures(names, images, picture_list, allow_missing_images)

    # torch takes seconds to import, so it comes after the checks that need none.
    from mmt_plugin.features.backbone import Backbone

    if like:
        network = Backbone.like([like], weights, device=device)
    else:
        network = Backbone(backbone, weights, preprocessing=preprocessing, device=device)
    return pictures.extract(network, output, kinds, record, batch_size)


def check_kinds(kinds: Sequence[str]) -> None:
    if not kinds or not set(kinds) <= set(KINDS):
        raise InputError(
            f"There are no features of the kinds {','.join(kinds)!r}. Give global, spatial or both."
        )


class SplitPictures:
    """The pictures of a split's lines. Making it finds and reads each, and refuses or warns of the faults.

    listed_in, numbers: the file of the names, and their lines in it if not 1, 2, 3..., for messages.
    blank_is_fault: whether a line that names no picture needs `allow_missing`.

    Attributes:
        rows, ids: as in `FeatureFile`. digest: of the pictures' bytes.
    """

    def __init__(
        self,
        names: list[str],
        images: PathLike,
        listed_in: PathLike,
        allow_missing: bool,
        numbers: Sequence[int] = (),
        blank_is_fault: bool = True,
    ) -> None:
        files, faults = _find_pictures(names, PictureFolder(images))
        protect(*map(file_of, files.values()))  # other threads read the pictures
        if not files:
            raise InputError(
                f"No picture of {listed_in} is in {images}; the first is {next(filter(None, names))}. "
                "Give the folder that holds them in --images."
            )
        checksums, broken = _try_pictures(list(dict.fromkeys(files.values())))
        faults |= {name: broken[path] for name, path in files.items() if path in broken}
        self.rows, self._paths = number_pictures(None if n in faults or not n else files[n] for n in names)
        if blank_is_fault or not self._paths:
            faults[""] = BLANK_LINE
        settle_faults(names, faults, f"{listed_in} have nothing usable in {images}", allow_missing, numbers)
        first_names = {
            path: name if "#" in os.path.basename(file_of(path)) else without_suffix(name)
            for name, path in reversed(files.items())
        }
        self.ids = [first_names[path] for path in self._paths]
        self.digest = hashlib.sha256("".join(checksums[path] for path in self._paths).encode()).digest()

    def extract(
        self,
        network: "Backbone",
        output: PathLike,
        kinds: Sequence[str],
        text: TextRecord,
        batch_size: int | None = None,
    ) -> FeatureFile:
        """Write the feature file, or go on with an interrupted one."""
        contents = Contents(
            pictures=len(self._paths),
            shapes={kind: network.shapes[kind] for kind in KINDS if kind in kinds},
            rows=self.rows,
            ids=self.ids,
            text=text,
            grid=network.grid,
            origin=network.origin,
        )
        batch_size = batch_size or (CPU_BATCH_SIZE if network.device.type == "cpu" else GPU_BATCH_SIZE)
        with write_features_resumably(output, contents, self.digest) as writer:
            _compute(network, self._paths, list(contents.shapes), batch_size, writer)
        return FeatureFile(output)


def _find_pictures(names: list[str], folder: PictureFolder) -> tuple[dict[str, Path], dict[str, str]]:
    """The file of each different name, and the reason for each name that has none."""
    files, faults = {}, {}
    for name in dict.fromkeys(filter(None, names)):
        try:
            files[name] = folder.find(name)
        except UnusablePictureError as error:
            faults[name] = error.reason
    return files, faults


def _try_pictures(paths: list[Path]) -> tuple[dict[Path, str], dict[Path, str]]:
    """The checksum of each whole picture and the fault of each other, so that none stops a run of hours."""

    def examine(path: Path) -> str | UnusablePictureError:
        try:
            open_picture(path, draft=True)
        except UnusablePictureError as error:
            return error
        return sha256_of(file_of(path))

    checksums, broken = {}, {}
    with progress("Checking pictures", len(paths)) as advance:
        for path, result in zip(paths, _in_threads(examine, paths, ahead=64), strict=True):
            if isinstance(result, str):
                checksums[path] = result
            else:
                broken[path] = result.reason
            advance(1)
    return checksums, broken


def _compute(
    network: "Backbone", paths: list[Path], kinds: list[str], batch_size: int, writer: RowWriter
) -> None:
    done, saved_at = writer.done, time.monotonic()
    if done:
        logger.info("Resuming after %d of %d pictures.", done, len(paths))
    crops = _in_threads(network.crop, paths[done:], ahead=2 * batch_size)
    with progress("Extracting features", len(paths) - done) as advance:
        try:
            while batch := list(islice(crops, batch_size)):
                for kind, values in network.features_of_crops(batch, kinds).items():
                    writer.write(kind, done, values)
                done += len(batch)
                advance(len(batch))
                if time.monotonic() - saved_at >= SAVE_EVERY_SECONDS:
                    writer.mark_done(done)
                    saved_at = time.monotonic()
        finally:
            writer.mark_done(done)


def _in_threads(work: Callable[[Path], Result], paths: list[Path], ahead: int) -> Iterator[Result]:
    """`map`, with up to `ahead` results made in advance: decoding pictures would keep a GPU waiting."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        waiting: deque[Future[Result]] = deque()
        for path in paths:
            waiting.append(pool.submit(work, path))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
