"""Which of a dictionary's subword pieces can be whole words, and so may be in a table of words."""

from collections.abc import Sequence

import regex

from mmt_plugin.evaluation.spacing import UNSPACED_LETTER
from mmt_plugin.text.subwords import CONTINUES, STARTS, detect_subwords

# No space comes before a full stop or a Chinese word, so SentencePiece gives them no marker.
_WHOLE_WITHOUT_MARKER = regex.compile(rf"[\p{{P}}\p{{S}}]+|(?:{UNSPACED_LETTER})+")


def whole_words(pieces: Sequence[str]) -> list[str]:
    """Each piece as a word, or "" where it is only a part of one. A dictionary of words stays as it is.

    BPE does not tell a word's last piece from a whole word, nor SentencePiece its first.
    """
    kind = detect_subwords(pieces)
    if kind == "sentencepiece":
        return [
            piece.removeprefix(STARTS)
            if piece.startswith(STARTS) or _WHOLE_WITHOUT_MARKER.fullmatch(piece)
            else ""
            for piece in pieces
        ]
    if kind == "subword_nmt":
        return ["" if piece.endswith(CONTINUES) and piece != CONTINUES else piece for piece in pieces]
    return list(pieces)


def spellings(pieces: Sequence[str], table_words: Sequence[str]) -> Sequence[str]:
    """What to look up for each piece in a table that begins with `table_words`; "" for nothing."""
    # A table that was trained on SentencePiece's pieces has them as they are. BPE's need no other spelling.
    of_words = detect_subwords(table_words) != "sentencepiece"
    return whole_words(pieces) if of_words and detect_subwords(pieces) == "sentencepiece" else pieces
