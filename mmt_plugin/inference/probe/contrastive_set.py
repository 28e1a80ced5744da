"""A contrastive test set in CoMMuTE's layout (Futeral et al. 2023)."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.data.picture_files import PictureFinder
from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import BLANK_LINE, read_names, refuse_control_characters, settle_faults
from mmt_plugin.files import PathLike, read_lines
from mmt_plugin.inference.input_lines import try_pictures
from mmt_plugin.text.languages import base_language

logger = logging.getLogger(__name__)

LAYOUT = "src.SOURCE, correct.TARGET, incorrect.TARGET and img.order"


@dataclass(frozen=True)
class ContrastiveSet:
    """Lines come in pairs that share a source and swap its correct and its incorrect translation."""

    folder: Path
    sources: list[str]
    correct: list[str]
    incorrect: list[str]

    @classmethod
    def read(cls, folder: PathLike, source_language: str, target_language: str) -> "ContrastiveSet":
        """folder: that of one language pair, or the one above it."""
        of_pair = Path(folder, f"{base_language(source_language)}-{base_language(target_language)}")
        folder = of_pair if of_pair.is_dir() else Path(folder)
        named = (("src", source_language), ("correct", target_language), ("incorrect", target_language))
        paths = [_find_file(folder, stem, language) for stem, language in named]
        sources, correct, incorrect = texts = [_sentences(path) for path in paths]
        for path, lines in zip(paths, texts, strict=True):
            if len(lines) != len(sources):
                raise InputError(
                    f"{path} has {len(lines):,} lines, but {paths[0]} has {len(sources):,}. "
                    "Give one translation for each source, and no title."
                )
        starts = range(0, len(sources) - 1, 2)
        apart = [n for n in starts if sources[n] != sources[n + 1]]
        if len(sources) % 2 or 2 * len(apart) > len(starts):
            raise InputError(
                f"{paths[0]}, line {apart[0] + 1 if apart else len(sources)}: the next line has not the same "
                "sentence. Write each source twice in a row, once for each picture, and no title."
            )
        unswapped = (n for n in starts if (correct[n], incorrect[n]) != (incorrect[n + 1], correct[n + 1]))
        if odd := sorted({*apart, *unswapped}):
            logger.warning(
                f"{len(odd):,} of the {len(starts):,} pairs in {folder}, first in line {odd[0] + 1}, are not "
                "one source with its two translations swapped. A text-only model need not get 50."
            )
        return cls(folder, sources, correct, incorrect)

    def pictures(self, images: PathLike | None, allow_missing: bool) -> list[Path | None]:
        """Each line's picture. images: their folder; by default `images` in the set's folder or beside it."""
        order = _find_file(self.folder, "img", "order")
        names = read_names(order, len(self.sources))
        if len(names) != len(self.sources):
            raise InputError(
                f"{order} has {len(names):,} lines, but there are {len(self.sources):,} sources. "
                "Name one picture for each, and write no title."
            )
        usual = (self.folder / "images", self.folder.resolve().parent / "images", self.folder)
        folder = images or next(filter(Path.is_dir, usual))
        files, faults = try_pictures(set(names) - {""}, PictureFinder(folder))
        faults[""] = BLANK_LINE
        settle_faults(names, faults, f"{order} have no usable picture in {folder}", allow_missing)
        return [files.get(name) for name in names]


def _find_file(folder: Path, stem: str, ending: str) -> Path:
    """`correct.de` in any letter case, or with a further ending such as .txt or .gz."""
    files = {path: path.name.lower().split(".") for path in sorted(folder.iterdir()) if path.is_file()}
    endings = {path: parts[1] for path, parts in files.items() if parts[0] == stem and parts[1:]}
    found = [path for path, its in endings.items() if base_language(its) == base_language(ending)]
    if not found and len(base_language(ending)) == 3:  # names such as `src` and `tgt` fit any language
        found = list(endings)
    if (exact := folder / f"{stem}.{ending}") in found or len(found) == 1:
        return exact if exact in found else found[0]
    others = f", only {' and '.join(path.name for path in endings)}" if endings else ""
    raise InputError(
        f"{folder} has no {stem}.{ending}{others}. Give a folder with {LAYOUT}, in the model's languages."
    )


def _sentences(path: Path) -> list[str]:
    refuse_control_characters(written := read_lines(path), path)
    lines = [" ".join(line.split()) for line in written]
    if not all(lines or [""]):
        raise InputError(
            f"{path}, line {[*lines, ''].index('') + 1}: blank. Write one sentence on each line."
        )
    return lines
