"""Hiding source words, so that only the picture can supply them (Caglayan et al. 2019)."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.files import iter_lines
from mmt_plugin.text.colors import COLORS
from mmt_plugin.text.escapes import unescape_moses
from mmt_plugin.text.languages import base_language
from mmt_plugin.text.subwords import group_into_words

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Masking:
    """Hides the `words` of a list, or all words after the first `keep`.

    Two maskings are equal if they hide the same words, wherever their lists came from.
    `per_word` is false for a model that was trained on one `<unk>` for each hidden subword.
    """

    spec: str = field(compare=False)
    words: frozenset[str] = field(default=frozenset(), repr=False)
    keep: int | None = None
    per_word: bool = field(default=True, compare=False)

    @classmethod
    def parse(cls, spec: str, language: str | None = "en") -> "Masking":
        """From `colors` (those of `language`), `words:FILE` (one word a line) or `after:K`."""
        kind, _, argument = spec.partition(":")
        if spec in ("colors", "colours"):
            colors = COLORS.get(base_language(language or ""))
            if colors is None:
                raise InputError(
                    f"There are lists of colours for {', '.join(COLORS)}, but none for the source language "
                    f"{language!r}. Put its colours in a file, one a line, and use words:FILE."
                )
            return cls("colors", words=colors)
        if kind == "words" and argument:
            return cls(spec, words=_read_words(argument))
        if kind == "after" and re.fullmatch(r"[0-9]{1,9}", argument):
            return cls(spec, keep=int(argument))
        raise InputError(
            f"{spec!r} is not a mask. Use colors, words:FILE (one word a line) "
            "or after:K (keep the first K words, such as after:4)."
        )

    @classmethod
    def chosen(cls, spec: str | None, language: str | None, trained: "Masking | None") -> "Masking | None":
        """What --mask-source asks for: by default the masking of training, and with `none` no masking."""
        if spec is None:
            return trained
        masking = None if spec == "none" else cls.parse(spec, language)
        return trained if masking == trained else masking

    def hidden(self, tokens: Sequence[str]) -> list[bool]:
        """For each token of a sentence (without its end mark), whether it is hidden.

        A word that is split into subwords counts as one, and is hidden whole. Case and escapes are ignored.
        """
        return [flag for word in self._by_word(tokens) for flag in word]

    def dropped(self, tokens: Sequence[str]) -> list[bool]:
        """The hidden tokens after each word's first: the number of its subwords would give a word away."""
        words = self._by_word(tokens)
        return [self.per_word and flag and any(word[:i]) for word in words for i, flag in enumerate(word)]

    def _by_word(self, tokens: Sequence[str]) -> list[list[bool]]:
        return [
            self._listed(pieces) if self.keep is None else [position >= self.keep] * len(pieces)
            for position, pieces in enumerate(group_into_words(tokens))
        ]

    def _listed(self, pieces: Sequence[str]) -> list[bool]:
        word = _plain("".join(pieces))
        if word in self.words:
            return [True] * len(pieces)
        # Text that was not tokenised has punctuation stuck to its words; pieces of nothing else stay.
        if re.sub(r"^\W+|\W+$", "", word) in self.words:
            return [not re.fullmatch(r"\W+", _plain(piece)) for piece in pieces]
        return [False] * len(pieces)

    def to_plain(self) -> dict[str, Any]:
        """Plain data for a checkpoint, with the words themselves."""
        return {
            "format_version": FORMAT_VERSION,
            "spec": self.spec,
            "words": sorted(self.words),
            "keep": self.keep,
            "per_word": self.per_word,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "Masking":
        """The inverse of `to_plain`."""
        if plain.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"The checkpoint's masking has format_version {plain.get('format_version')}, "
                f"and this release reads {FORMAT_VERSION}. Upgrade mmt-plugin."
            )
        return cls(plain["spec"], frozenset(plain["words"]), plain["keep"], plain.get("per_word", False))


def _plain(word: str) -> str:
    return unicodedata.normalize("NFC", unescape_moses(word)).lower()


def _read_words(path: str) -> frozenset[str]:
    words: set[str] = set()
    for number, line in enumerate(iter_lines(path), 1):
        found = line.split()
        if len(found) > 1 or re.search(r"[^\W\d][,;]\w", _plain(line)):
            raise InputError(f"{path}, line {number}: {line[:60]!r} is several words. Put one on each line.")
        words.update(map(_plain, found))
    if not words:
        raise InputError(f"{path} holds no words. List the words to hide, one a line.")
    return frozenset(words)
