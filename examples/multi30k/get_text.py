"""Copy Multi30k's text into the work folder, under the names that the recipes use.

Usage: python get_text.py SOURCE WORK_FOLDER
"""

import subprocess
import sys
from pathlib import Path

from download import download

from mmt_plugin.errors import InputError
from mmt_plugin.files import atomic_path, read_lines

SPLITS = {"train": "train", "valid": "val", "test": "test_2016_flickr"}
OPTIONAL_SPLITS = {
    "test2017": "test_2017_flickr",
    "test2018": "test_2018_flickr",
    "mscoco": "test_2017_mscoco",
}
FEW_PAIRS = 7000  # that debiasing.yaml trains on


def find(address: str, work: Path) -> Path | None:
    """Only a plain "not found" gives None: a server in trouble must not cost a test set in silence."""
    if not address.startswith(("http://", "https://")):
        return Path(address) if Path(address).is_file() else None
    try:
        return download(address, work / "downloads")
    except FileNotFoundError:
        return None


def lines_of(address: str, work: Path, expected: int | None = None) -> list[str]:
    if not (path := find(address, work)):
        raise InputError(f"{address} is missing. Give a whole copy of Multi30k.")
    return read_lines(path, expected)


def read_split(task1: str, name: str, work: Path) -> dict[str, list[str]]:
    """A split's lines in each language that it has, and under "images" their pictures."""
    listing = f"{task1}/image_splits/{name}.txt"
    pictures = [line.partition("#")[0] for line in lines_of(listing, work)]  # MSCOCO's names end in #number
    columns = {}
    for language in ("en", "de", "fr", "cs"):
        text = f"{task1}/tok/{name}.lc.norm.tok.{language}"
        is_optional = language == "cs" or (language != "en" and name not in SPLITS.values())
        if is_optional and not find(text, work):
            continue
        columns[language] = lines = lines_of(text, work, len(pictures))
        if len(lines) != len(pictures):
            raise InputError(
                f"{text} has {len(lines)} lines, but {listing} has {len(pictures)}. "
                "Get a whole copy of Multi30k."
            )
    return columns | {"images": pictures}


def as_text(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def read_captions(source: str, language: str, work: Path) -> bytes | None:
    """The five captions of each training picture, as a gzip file, if the source has them."""
    if joined := find(f"{source}/captions/train.{language}.gz", work):
        return joined.read_bytes()
    parts = [f"{source}/data/task2/tok/train.lc.norm.tok.{number}.{language}" for number in range(1, 6)]
    if not find(parts[0], work):
        return None
    # A study knows its corpus by these bytes, and Python's gzip module would give others.
    return subprocess.check_output(
        ["gzip", "-n"], input=b"".join(as_text(lines_of(part, work)) for part in parts)
    )


def save(path: Path, content: bytes) -> None:
    """An unchanged file keeps its date, so what was made from it stays current."""
    if not path.is_file() or path.read_bytes() != content:
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)


def get_text(source: str, work: Path) -> None:
    """Nothing is saved until all is read and checked."""
    tops = (f"{source}/data/task1", source)
    task1 = next((top for top in tops if find(f"{top}/image_splits/val.txt", work)), None)
    if not task1:
        raise InputError(
            f"{source} holds neither data/task1/image_splits/val.txt nor image_splits/val.txt. "
            "Give Multi30k's top folder."
        )
    files = {
        f"captions/train.{language}.gz": read_captions(source, language, work) for language in ("en", "de")
    }
    for split, name in (SPLITS | OPTIONAL_SPLITS).items():
        if split in SPLITS or find(f"{task1}/tok/{name}.lc.norm.tok.en", work):
            for end, lines in read_split(task1, name, work).items():
                files[f"all/{split}.{end}"] = as_text(lines)
                if split == "train":
                    files[f"first{FEW_PAIRS}/train.{end}"] = as_text(lines[:FEW_PAIRS])
    for name, content in files.items():
        if content is not None:
            save(work / name, content)


if __name__ == "__main__":
    try:
        get_text(sys.argv[1].rstrip("/"), Path(sys.argv[2]))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
