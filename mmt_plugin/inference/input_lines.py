"""Reading a file of `text<TAB>picture` lines."""

import logging
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from mmt_plugin.data.picture_files import PictureFinder
from mmt_plugin.errors import InputError
from mmt_plugin.features.extract.pictures import MissingPictureError, UnusablePictureError, open_picture
from mmt_plugin.features.lists import is_picture_name, refuse_control_characters, settle_faults, some
from mmt_plugin.features.regions import split_region
from mmt_plugin.files import PathLike, decode_lines, iter_lines

logger = logging.getLogger(__name__)

_NO_PICTURE = "no picture; write the sentence, a tab and the picture's path"
_SEPARATORS = re.compile(r'[\s,;|"]+')


def read_input(
    path: PathLike,
    images: PathLike | None = None,
    table: tuple[list[int], dict[str, list[str]]] | None = None,
    *,
    needs_pictures: bool = True,
    allow_missing_images: bool = False,
) -> tuple[list[str], list[Path | None]]:
    """Each line's sentence and picture. Every picture is tried first, so that none stops a long run.

    path: `-` is standard input. images: the pictures' folder; by default the current one and the file's own.
    table: the rows' line numbers and the columns, if the file was read as a table.
    needs_pictures: if false, names are split off but no picture is looked for.
    """
    name = "standard input" if path == "-" else path
    finder = PictureFinder(".", Path(path).parent) if images is None else PictureFinder(images)
    numbers, cells = table or ([], {})
    if table:
        names = cells.get("image", [""] * len(numbers))
        parts = [
            (" ".join(text.split()), picture) for text, picture in zip(cells["source"], names, strict=True)
        ]
    else:
        lines = list(decode_lines(sys.stdin.buffer, name) if path == "-" else iter_lines(path))
        refuse_control_characters(lines, name)
        parts = [
            finder.split(line, has_picture=needs_pictures and not allow_missing_images) for line in lines
        ]
        _check_columns(lines, parts, name)
    texts = [text for text, _ in parts]
    if not needs_pictures:
        return texts, [None] * len(texts)

    # An empty sentence needs no picture. No name holds a tab, so one stands for those.
    names = [picture if text.strip() else "\t" for text, picture in parts]
    files, faults = try_pictures(set(names) - {"", "\t"}, finder)
    faults[""] = _NO_PICTURE
    # A file that names no picture at all is what --allow-missing-images is for.
    if not allow_missing_images or any(name.strip() for name in names):
        settle_faults(names, faults, f"{name} have no usable picture", allow_missing_images, numbers)
    return texts, [files.get(picture) for picture in names]


def try_pictures(names: Iterable[str], finder: PictureFinder) -> tuple[dict[str, Path], dict[str, str]]:
    """By name: the pictures that can be used, and what is wrong with each of the others."""
    files, faults = {}, {}
    for name in names:
        try:
            open_picture(found := finder.find(name), draft=True)
            files[name] = found
        except MissingPictureError as error:
            faults[name] = f"{error.reason} (--images names its folder)"
        except UnusablePictureError as error:
            faults[name] = error.reason
    return files, faults


def _check_columns(lines: list[str], parts: list[tuple[str, str]], name: PathLike) -> None:
    """Refuse a table whose other columns would be translated as words. What only a few lines do is prose."""
    sentences = sum(bool(text.strip()) for text, _ in parts)
    plain = ((n, split_region(line)[0]) for n, line in enumerate(lines, 1) if "\t" not in line)
    split = ((n, _SEPARATORS.split(line.strip(' "'))) for n, line in plain)
    untabbed = [n for n, words in split if is_picture_name(words[0]) or is_picture_name(words[-1])]
    if untabbed and 2 * (len(untabbed) + sum(bool(picture) for _, picture in parts)) >= sentences:
        raise InputError(
            f"{name}, line {some(untabbed)}: no tab between the sentence and the picture's name. Save the "
            "file with tabs between its columns. If the name is one of its words, end the line with a tab."
        )
    if tabbed := [number for number, (text, _) in enumerate(parts, 1) if "\t" in text.strip()]:
        if len(tabbed) > max(1, sentences / 2):
            raise InputError(
                f"{name}, line {some(tabbed)}: a column that is neither the sentence nor a picture's name. "
                "Keep only those two, as `cut -f` does, or give a .tsv file whose header names the columns."
            )
        logger.warning(f"{name}, line {some(tabbed)}: a tab inside the sentence is read as a space.")
