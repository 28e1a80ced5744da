"""One translated sentence."""

from dataclasses import dataclass, field
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike
from mmt_plugin.inference.attention import Attention
from mmt_plugin.overwriting import guard_inputs, protect


@dataclass(frozen=True)
class Translation:
    """A sentence and its translation. An empty sentence has an empty translation, and no score.

    Attributes:
        source, text: the sentence as it was given, and its translation.
        source_tokens, tokens: both as the model reads and writes them, without their end marks.
        score: the mean log-probability of a token in base 2, as in fairseq-generate's H- lines.
        attention: if it was asked for.
        inputs: the files that it was made from, which `plot` never replaces.
    """

    source: str
    text: str = ""
    source_tokens: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    score: float | None = None
    attention: Attention | None = field(default=None, repr=False, compare=False)
    inputs: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON, without the attention."""
        return {name: getattr(self, name) for name in ("source", "text", "source_tokens", "tokens", "score")}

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
