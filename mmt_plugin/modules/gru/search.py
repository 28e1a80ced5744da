"""The decoder's state while translations are searched for, one word at a time."""

from torch import Tensor

from mmt_plugin.modules.gru.decoder import ConditionalGru, Weights
from mmt_plugin.modules.gru.source import Source


class Search:
    """One row for each hypothesis. A sentence's hypotheses share its keys, values and picture regions."""

    def __init__(self, decoder: ConditionalGru, source: Source) -> None:
        self.decoder = decoder
        self.loop, self.state = decoder.start(source)
        self.sentences = len(self.state)  # those that the loop still holds, each with as many rows

    def step(self, words: Tensor) -> tuple[Tensor, Weights]:
        """o_t, rows x E, and the attention weights, from the last words' embeddings, rows x E."""
        outputs, self.state, weights = self.decoder.step(self.loop, words, self.state)
        return outputs, weights

    def reorder(self, rows: Tensor) -> None:
        """Go on with these rows: sentences x beam, with the sentences in their old order."""
        self._move(rows, len(rows) < self.sentences)

    def select(self, rows: Tensor) -> None:
        """Go on with any rows, as fairseq's generator gives them. This has to read them from the device."""
        kept, beams = self._owners(rows).unique_consecutive(return_counts=True)
        rows = rows.view(len(kept), -1) if beams.min() == beams.max() else rows[:, None]
        self._move(rows, self._owners(rows[:, 0]).tolist() != list(range(self.sentences)))

    def _owners(self, rows: Tensor) -> Tensor:
        return rows // (len(self.state) // self.sentences)

    def _move(self, rows: Tensor, other_sentences: bool) -> None:
        if other_sentences:
            self.loop.keep(self._owners(rows[:, 0]))
        self.state, self.sentences = self.state.index_select(0, rows.flatten()), len(rows)
