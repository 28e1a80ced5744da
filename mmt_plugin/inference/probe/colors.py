"""Colour accuracy (Caglayan et al. 2019): does the translation name the colours that the source hides?"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mmt_plugin.evaluation.metrics import Score
from mmt_plugin.text.colors import colors_named
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.subwords import group_into_words


class HiddenColors:
    """The colours that each reference names and that its source, as the model reads it, does not.

    sources: each line's tokens before masking. languages: of both sides, as keys of `COLORS`.
    """

    def __init__(
        self,
        sources: Sequence[list[str]],
        references: Sequence[str],
        masking: Masking | None,
        languages: tuple[str, str],
    ) -> None:
        self._language = languages[1]
        self._lines: dict[int, tuple[Counter[str], Counter[str]]] = {}  # the hidden colours and the others
        for line, (tokens, reference) in enumerate(zip(sources, references, strict=True)):
            shown = colors_named(_visible(tokens, masking), languages[0])
            wanted = colors_named(reference, self._language)
            # Where their numbers agree, the translator only chose another word: "tan" as "hellbraun".
            if wanted.total() > shown.total():
                self._lines[line] = wanted - shown, wanted & shown
        self.count = sum(hidden.total() for hidden, _ in self._lines.values())

    def accuracy(self, translations: Sequence[str]) -> Score:
        """The percentage of them that the translations name."""
        counts = np.zeros((len(translations), 2), dtype=np.int64)  # named and hidden
        for line, (hidden, shown) in self._lines.items():
            named = (colors_named(translations[line], self._language) - shown) & hidden
            counts[line] = named.total(), hidden.total()
        return Score("colors", self._language, counts, lambda totals: float(100 * totals[0] / totals[1]))


def _visible(tokens: list[str], masking: Masking | None) -> str:
    hidden = iter(masking.hidden(tokens) if masking else [False] * len(tokens))
    return " ".join("".join(piece for piece in word if not next(hidden)) for word in group_into_words(tokens))
