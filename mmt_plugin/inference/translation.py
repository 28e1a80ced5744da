"""One translated sentence, and what is done to it after the search."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import some
from mmt_plugin.files import PathLike
from mmt_plugin.inference.attention import Attention
from mmt_plugin.overwriting import guard_inputs, protect
from mmt_plugin.text.subwords import STARTS, group_into_words

logger = logging.getLogger(__name__)

LONG_SENTENCE = 200  # tokens


@dataclass(frozen=True)
class Translation:
    """A sentence and its translation. An empty sentence has an empty translation, and no score.

    Attributes:
        source, text: the sentence as it was given, and its translation.
        source_tokens, tokens: both as the model reads and writes them, without their end marks.
        score: the mean log-probability of a token in base 2, as in fairseq-generate's H- lines.
        attention: if it was asked for.
        nbest: if it was asked for, the best translations of the sentence, starting with this one.
        inputs: the files that it was made from, which `plot` never replaces.
    """

    source: str
    text: str = ""
    source_tokens: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    score: float | None = None
    attention: Attention | None = field(default=None, repr=False, compare=False)
    nbest: list["Translation"] | None = field(default=None, repr=False)
    inputs: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON, without the attention."""
        plain = {name: getattr(self, name) for name in ("source", "text", "source_tokens", "tokens", "score")}
        if self.nbest is not None:
            plain["nbest"] = [{"text": t.text, "tokens": t.tokens, "score": t.score} for t in self.nbest]
        return plain

    @guard_inputs()
    def plot(self, path: PathLike) -> None:
        """Draw the attention into a .png, .svg or .pdf file, whole or not at all."""
        from mmt_plugin.inference.plot import Sentences, plot_attention  # matplotlib takes a second to import

        if not self.source_tokens:
            raise InputError(f"The sentence is empty, so there is nothing to draw in {path}. Give some text.")
        if self.attention is None:
            raise ValueError("Translate with attention=True in order to plot.")
        protect(*self.inputs)
        plot_attention(
            Sentences(self.source, self.text, self.source_tokens, self.tokens), self.attention, path
        )


def with_copies(tokens: list[str], attention: Attention, source: list[str], record: Record) -> list[str]:
    """A translation's tokens, with the whole source word that it attended to most in place of `<unk>`."""
    start = STARTS if record.subword_kind == "sentencepiece" else ""
    words = [start + "".join(pieces) for pieces in group_into_words(source) for _ in pieces]
    attended = attention.source[:-1, :-1].argmax(1).tolist()  # the end marks are no words
    unknown = record.target_dictionary.unk_word
    return [words[at] if token == unknown else token for token, at in zip(tokens, attended, strict=True)]


def warn_of_lengths(results: Sequence[Translation], limits: Sequence[int]) -> None:
    """limits: the most tokens that each line's translation could have."""
    if long := [n for n, result in enumerate(results, 1) if len(result.source_tokens) > LONG_SENTENCE]:
        logger.warning(
            f"Line {some(long)}: over {LONG_SENTENCE} tokens. The model translates single sentences, and is "
            "likely to leave most of this out. Give one sentence a line."
        )
    if cut := [n for n, result in enumerate(results, 1) if len(result.tokens) >= limits[n - 1]]:
        logger.warning(
            f"Line {some(cut)}: the translation was cut off at {limits[cut[0] - 1]} tokens (--max-length)."
        )
