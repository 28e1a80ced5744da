"""Noticing text whose letters were damaged by a wrong character encoding."""

import re
import unicodedata
from collections.abc import Sequence

# What consoles and editors take UTF-8 for.
_CODE_PAGES = (
    *("cp1252", "latin-1", "cp437", "cp850", "cp852", "cp866", "cp874", "mac-roman", "koi8-r", "iso8859-2"),
    *(f"cp{number}" for number in (1250, 1251, *range(1253, 1259), 720, 737, 775, 855, 857, 862)),
    *("cp932", "gbk", "cp949", "cp950"),
)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SAMPLED_RUNS = 2000


def find_garbling(lines: Sequence[str], others: Sequence[str]) -> tuple[str, str] | None:
    """A piece of `lines` as it is and as it should be, if many are damaged. `others` show what is sound."""
    return _misread(lines, others) or _lost_letters(lines, others)


def _misread(lines: Sequence[str], others: Sequence[str]) -> tuple[str, str] | None:
    """UTF-8 that was read in a code page: undoing that turns strange letters into those of `others`."""
    alphabet = set("".join(others))
    strange = [run for line in lines for run in _NON_ASCII.findall(line) if not alphabet.issuperset(run)]
    for page in _CODE_PAGES:
        found = []
        for run in strange[:_SAMPLED_RUNS]:
            # Bytes that the code page lacks are lost for good.
            mended = run.encode(page, "ignore").decode("utf-8", "ignore")
            if len(mended.encode()) > 0.7 * len(run) and not mended.isascii() and alphabet.issuperset(mended):
                found.append((run, mended))
        if len(found) >= max(1, min(3, len(lines) / 100), min(len(strange), _SAMPLED_RUNS) / 10):
            return found[0]
    return None


def _lost_letters(lines: Sequence[str], others: Sequence[str]) -> tuple[str, str] | None:
    """Words of `others` that `lines` has only with their accented letters replaced or dropped."""
    have, wanted = (
        {word.strip(".,") for line in text for word in line.lower().split()} for text in (lines, others)
    )
    accented = sorted(word for word in wanted if word.isalpha() and not word.isascii())
    skeletons = {_NON_ASCII.sub("", word).replace("?", ""): word for word in sorted(have - wanted)}
    found = [
        (skeletons[skeleton], word)
        for word in accented
        for skeleton in {_NON_ASCII.sub("", form) for form in (word, unicodedata.normalize("NFD", word))}
        if word not in have and len(skeleton) > 2 and skeleton in skeletons
    ]
    intact = len(have.intersection(accented))
    return min(found) if len(found) > max(1, 3 * intact, len(accented) / 10) else None
