"""From a raw sentence to a model's tokens, and from its tokens back to running text."""

from collections.abc import Callable, Sequence

from mmt_plugin.text.escapes import unescape_moses
from mmt_plugin.text.moses import WordDetokenizer, WordTokenizer
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subwords import CONTINUES, STARTS, join_subwords


def word_tokenizer(steps: Preprocessing, language: str) -> WordTokenizer:
    """All steps but subwords, for one of the two languages."""
    return WordTokenizer(
        language,
        lowercase=steps.lowercase,
        normalize_punctuation=steps.normalize_punctuation,
        tokenize=steps.tokenizer == "moses",
        escape=steps.escape,
    )


class Tokenizer:
    """Applies a `Preprocessing` to source text, and undoes it on target tokens."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing
        moses = preprocessing.tokenizer == "moses"
        self._to_words = word_tokenizer(preprocessing, preprocessing.source_language)
        self._to_pieces = preprocessing.subwords.splitter() if preprocessing.subwords else None
        self._to_text = WordDetokenizer(preprocessing.target_language) if moses else " ".join

    def encode(self, text: str) -> list[str]:
        """The tokens of a raw source sentence, as the training data has them."""
        words = self._to_words(text)
        return self._to_pieces(" ".join(words)) if self._to_pieces else words

    def decode(self, tokens: Sequence[str]) -> str:
        """Target tokens as running text: subwords joined, escapes undone, detokenised, but not recased."""
        line = " ".join(tokens)
        if kind := self.preprocessing.subword_kind:
            line = join_subwords(line, kind)
        if self.preprocessing.escape:
            line = unescape_moses(line)
        return self._to_text(line.split())


class TokenizedText:
    """Text that is tokenised as the training data was. A line without subword markers is still split."""

    def __init__(self, preprocessing: Preprocessing | None) -> None:
        self._subwords = preprocessing.subwords if preprocessing else None
        self._split: Callable[[str], list[str]] | None = None

    def encode(self, text: str) -> list[str]:
        tokens = text.split()
        if not self._subwords or any(t.endswith(CONTINUES) or t.startswith(STARTS) for t in tokens):
            return tokens
        self._split = self._split or self._subwords.splitter()
        return self._split(" ".join(tokens))
