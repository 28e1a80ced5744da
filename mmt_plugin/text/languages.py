"""Language codes."""

import re
from pathlib import Path


def base_language(language: str) -> str:
    """`de` for `de`, `DE`, `de_DE` and `de-AT`."""
    return re.split(r"[-_]", language.lower())[0]


def language_pairs(folder: Path) -> set[tuple[str, str]]:
    """Those of the binarised files in a folder, which have names such as `train.en-de.en.idx`.

    fairseq's own guess takes any file with a hyphen in its name, such as train.resnet-50.h5.
    """
    matches = (re.search(r"\.([^.-]+)-([^.-]+)\.(\1|\2)(\.|$)", path.name) for path in folder.iterdir())
    return {(match[1], match[2]) for match in matches if match}
