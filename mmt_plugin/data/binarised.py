"""The marks that a badly saved text leaves when fairseq-preprocess binarises it.

That program keeps a BOM as part of the first word, ends a line at a lone carriage return too, and takes a
blank last line for a sentence.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from fairseq.data import Dictionary

from mmt_plugin.data.pictures import Indices
from mmt_plugin.errors import InputError
from mmt_plugin.features.store import FeatureFile

_AGAIN = "and run fairseq-preprocess again."
_BLANK_END = f"Delete the blank lines at its end, {_AGAIN}"
_CARRIAGE_RETURN = (
    "fairseq-preprocess ends a line at a lone carriage return, which shifts every later pair. "
    f"Replace them (sed -i 's/\\r/ /g' FILE), {_AGAIN}"
)
_BOM = f"Save it as UTF-8 without a BOM, {_AGAIN}"


def word_counts(sentences: Any) -> Indices:
    """Each line's number of tokens in a binarised text, without the end of sentence."""
    return np.asarray(sentences.sizes, dtype=np.int64) - 1


def token_lines(sentences: Any, dictionary: Dictionary) -> Iterator[str]:
    """Each line of a binarised text as its tokens with spaces between them, without the end of sentence."""
    for line in range(len(sentences)):
        yield " ".join(map(dictionary.__getitem__, sentences[line].tolist()[:-1]))


def check_texts(sides: dict[str, tuple[Any, Dictionary]], split: str) -> None:
    """Refuse a BOM, and sides whose lines do not pair. sides: each language's sentences and dictionary."""
    counts = {language: word_counts(sentences) for language, (sentences, _) in sides.items()}
    for language, (sentences, dictionary) in sides.items():
        if len(sentences) and "\ufeff" in dictionary[int(sentences[0][0])]:
            raise InputError(
                f"The `{language}` text of {split} began with a byte order mark (BOM), "
                f"which has become part of its first word. {_BOM}"
            )
    # A side that is all blank stands in for references that nobody has.
    written = {language: len(np.trim_zeros(count, "b")) for language, count in counts.items() if count.any()}
    lines = {language: len(count) for language, count in counts.items()}
    if len(set(lines.values())) > 1 or len(set(written.values())) > 1:
        told = " and ".join(
            f"{count:,} lines in `{language}`"
            + " (a blank last line among them)" * (written.get(language, count) < count)
            for language, count in lines.items()
        )
        if len(set(written.values())) == 1:
            raise InputError(f"The text of {split} has {told}. {_BLANK_END}")
        raise InputError(
            f"The text of {split} has {told}, so they do not pair. Give each sentence its translation. "
            f"If `wc -l` counts fewer lines: {_CARRIAGE_RETURN}"
        )


def check_line_breaks(file: FeatureFile, lengths: Indices, split: str) -> None:
    """Blame the text where it is the one that the features were made for, but was cut into other lines.

    lengths: each binarised source line's number of tokens.
    """
    expected, extra = file.lengths, len(lengths) - file.lines
    told = f"The source text of {split} has {len(lengths):,} lines, and {file.path} has {file.lines:,}"
    shared = min(len(lengths), file.lines)
    wrong = [] if expected is None else np.flatnonzero(lengths[:shared] != expected[:shared]).tolist()
    if extra > 0 and not wrong and not lengths[shared:].any():
        raise InputError(f"{told}: the text has a blank last line. {_BLANK_END}")
    if extra > 0 and expected is None:
        raise InputError(
            f"{told}. Make the features from this split's list of pictures. "
            f"If `wc -l` counts {file.lines:,} lines in the text: {_CARRIAGE_RETURN}"
        )
    if expected is None or not wrong:
        return
    if extra > 0 and np.isin(expected.cumsum(), lengths.cumsum()).all() and lengths.sum() == expected.sum():
        raise InputError(
            f"{told}: it has the same words, but is cut at line {wrong[0] + 1}. {_CARRIAGE_RETURN}"
        )
    if not extra and wrong == [0] and lengths[0] == expected[0] + 1:
        raise InputError(
            f"Only line 1 of the source text of {split} differs from the text of {file.path}, by one more "
            f"token, as a byte order mark (BOM) makes it. {_BOM}"
        )
