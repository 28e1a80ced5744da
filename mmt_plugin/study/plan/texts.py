"""The study folder's own copy of each parallel text.

The report reads the copies, so it needs nothing outside the folder. fairseq reads them too where it would
misread the user's file: it takes a BOM for a letter, any carriage return for a line's end, and a blank last
line for a sentence.
"""

import functools
import hashlib
import math
import statistics
from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.hypotheses import remove_subword_marks
from mmt_plugin.evaluation.metrics import default_tokenizer
from mmt_plugin.files import read_lines, write_text
from mmt_plugin.study.plan.checksums import Checksums
from mmt_plugin.study.plan.file.sections import Split
from mmt_plugin.study.plan.steps import Identity, Input


@dataclass(frozen=True)
class Text:
    """One split of one language pair. `prefix` and `reference` are what commands are given."""

    inputs: dict[str, Input]
    copies: dict[str, Path]
    prefix: Path
    reference: Path
    lines: int | None
    language: str

    @functools.cached_property
    def tokenizer(self) -> str:
        """The one that `mmt score` chooses for the reference."""
        return default_tokenizer(self.words("reference"), self.language) if self.lines else "none"

    def words(self, role: str) -> list[str]:
        """A file's lines, with any subwords joined."""
        return remove_subword_marks(read_lines(self.inputs[role].path, self.lines), "auto")

    def write_copies(self) -> None:
        if self.lines is None:
            return
        for role, copy in self.copies.items():
            if not copy.exists():
                write_text(copy, _plain(read_lines(self.inputs[role].path, self.lines)))


def plan_text(split: Split, source: str, target: str, checksums: Checksums, study_folder: Path) -> Text:
    """Check that a split's files are parallel, if they all exist, and say where their copies belong."""
    paths = {"source": split.text(source), "target": split.text(target), "reference": split.reference(target)}
    inputs = {role: checksums.input(_or_compressed(path)) for role, path in paths.items()}
    folder = study_folder / "texts" / f"{source}-{target}.{Identity('text', {}, inputs).fingerprint}"
    copies = {"source": folder / f"text.{source}", "target": folder / f"text.{target}"}
    copies["reference"] = folder / f"reference.{target}" if split.reference_prefix else copies["target"]
    if any(file.sha256 is None for file in inputs.values()):
        return Text(inputs, copies, split.prefix, paths["reference"], None, target)

    longest = max(inputs.values(), key=lambda file: len(read_lines(file.path)))
    count = len(read_lines(longest.path))
    if count == 0:
        raise InputError(f"{longest.path} is empty. Give a file with one sentence a line.")
    is_plain = {}
    for role, file in inputs.items():
        lines = read_lines(file.path, count)
        if len(lines) != count:
            raise InputError(
                f"{file.path} has {len(lines):,} lines and {longest.path} has {count:,}. "
                "Each line must be the translation of the same line in the other file."
            )
        if not lines[-1].strip() and _ends_early(read_lines(file.path), read_lines(longest.path)):
            raise InputError(
                f"{file.path} has fewer sentences than {longest.path}, and only blank lines at its end "
                "make up for them. Remove the title or extra line, or add the missing one."
            )
        is_plain[role] = hashlib.sha256(_plain(lines).encode()).hexdigest() == file.sha256
    # fairseq-preprocess splits a prefix at commas.
    usable = is_plain["source"] and is_plain["target"] and "," not in str(split.prefix)
    prefix = split.prefix if usable else folder / "text"
    return Text(
        inputs,
        copies,
        prefix,
        paths["reference"] if is_plain["reference"] else copies["reference"],
        count,
        target,
    )


def _ends_early(short: list[str], long: list[str]) -> bool:
    """Whether, by their lengths, the last sentences of `short` translate the very last of `long`."""
    tail = short[-200:]

    def spread(end: int) -> float:
        pairs = zip(tail, long[end - len(tail) : end], strict=True)
        return statistics.pvariance([math.log((len(a) + 1) / (len(b) + 1)) for a, b in pairs])

    return bool(tail) and spread(len(long)) < spread(len(short))


def _or_compressed(path: Path) -> Path:
    candidates = (Path(f"{path}{suffix}") for suffix in ("", ".gz", ".bz2", ".xz"))
    return next((candidate for candidate in candidates if candidate.is_file()), path)


def _plain(lines: list[str]) -> str:
    return "".join(line.replace("\r", " ") + "\n" for line in lines)
