"""What a model's tokens show of how its text was prepared."""

import re
from collections.abc import Collection, Iterator, Sequence

from mmt_plugin.text.escapes import escape_moses, unescape_moses
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subwords import detect_subwords, join_subwords

_ATTACHED_PUNCTUATION = re.compile(r"[^\W\d_]{4}[.,!?]$")
# Tokenised text has a few abbreviations, and lower-cased text a few placeholders.
STRAY_SHARE = 0.02
MOST_UNKNOWN_SUBWORDS = 0.05
# Fewer words may all be in lower case by chance.
ENOUGH_WORDS = 1000


def guess_preprocessing(words: Collection[str], source_language: str, target_language: str) -> Preprocessing:
    """The steps that would give these distinct words."""
    moses = sum(bool(_ATTACHED_PUNCTUATION.search(word)) for word in words) <= STRAY_SHARE * len(words)
    escaped, unescaped = _escapes(words)
    return Preprocessing(
        source_language,
        target_language,
        lowercase=sum(word != word.lower() for word in words) <= STRAY_SHARE / 10 * len(words),
        normalize_punctuation=moses,
        tokenizer="moses" if moses else "none",
        escape=escaped > unescaped,
    )


def contradictions(
    stated: Preprocessing, sentences: Sequence[str], source: Collection[str], target: Collection[str]
) -> Iterator[str]:
    """Each setting that would not give a model's tokens, with its right value.

    sentences: some of its source lines, as tokens. source, target: its dictionaries' entries.
    """
    kinds = {detect_subwords(source), detect_subwords(target)} - {None, stated.subword_kind}
    if kinds:
        yield f'the dictionaries hold subwords, so "subwords" must name their {kinds.pop()} model'
        return
    if stated.subwords:
        sentences = [join_subwords(line, stated.subwords.kind) for line in sentences]
        split = stated.subwords.splitter()
        pieces = [piece for line in sentences for piece in split(line.replace("<unk>", ""))]
        if sum(piece not in source for piece in pieces) > MOST_UNKNOWN_SUBWORDS * len(pieces):
            yield '"subwords" names another model than the one that split the source'
    tokens = [word for line in sentences for word in line.split() if word != "<unk>"]
    words = set(tokens)
    seen = guess_preprocessing(words, stated.source_language, stated.target_language)
    with_case = [word for word in (tokens if stated.tokenizer == "moses" else words) if word.islower()]
    if stated.lowercase and not seen.lowercase:
        yield 'the source has capitals, so "lowercase" must be false'
    if not stated.lowercase and len(with_case) >= ENOUGH_WORDS and all(w == w.lower() for w in words):
        yield 'the source has no capitals, so "lowercase" must be true'
    if stated.tokenizer == "moses" and seen.tokenizer != "moses":
        yield 'the source is not tokenised, so "tokenizer" must be "none"'
    if any(_escapes(words)) and stated.escape != seen.escape:
        has = "has" if seen.escape else "has no"
        yield f'the source {has} escapes such as &apos;, so "escape" must be {str(seen.escape).lower()}'


def _escapes(words: Collection[str]) -> tuple[int, int]:
    """How many words hold an escape, and how many a character that would have one."""
    escaped = sum(unescape_moses(word) != word for word in words)
    return escaped, sum(unescape_moses(word) == word != escape_moses(word) for word in words)
