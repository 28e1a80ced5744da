"""The encoder and the decoder, in the form in which fairseq calls them."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor, nn

from mmt_plugin.modules.gru.decoder import ConditionalGru, Weights
from mmt_plugin.modules.gru.encoder import BiGru
from mmt_plugin.modules.gru.search import Search
from mmt_plugin.modules.gru.source import Source
from mmt_plugin.modules.kernels.dropout import Dropout
from mmt_plugin.modules.kernels.output_loss import output_loss
from mmt_plugin.modules.kernels.products import autocast_as_products, linear
from mmt_plugin.modules.linear import Embedding, Linear
from mmt_plugin.modules.packing import Packing
from mmt_plugin.training.criterion import Losses, Objective


@dataclass(frozen=True)
class EncoderOut:
    """fairseq reorders this at every step of a search, so only the row numbers move."""

    source: Source
    rows: Tensor | None = None


class Encoder(FairseqEncoder):
    """Tokens to a `Source`. A model that reads pictures overrides `encode`."""

    def __init__(self, dictionary: Dictionary, embed_dim: int, hidden_size: int, dropout: float) -> None:
        super().__init__(dictionary)
        self.embed_tokens = Embedding(len(dictionary), embed_dim)
        self.recurrence = BiGru(embed_dim, hidden_size)
        self.dropout = Dropout(dropout)

    def forward(
        self, src_tokens: Tensor, src_lengths: Tensor | None = None, **pictures: Tensor
    ) -> EncoderOut:
        with autocast_as_products(src_tokens.device):
            return EncoderOut(self.encode(src_tokens, **pictures))

    def encode(self, tokens: Tensor, **pictures: Tensor) -> Source:
        """tokens: B x S, padded on either side; pictures: what the data set's `Pictures.batch` gives."""
        mask = tokens != self.dictionary.pad()
        packing = Packing(mask)
        words = self.dropout(self.embed_tokens(packing.pack(tokens)))
        states = packing.unpack(self.dropout(self.recurrence(words, packing)))
        return Source(states, mask, summary=states.sum(1) / mask.sum(1, keepdim=True))

    def reorder_encoder_out(self, encoder_out: EncoderOut, new_order: Tensor) -> EncoderOut:
        rows = new_order.clone() if encoder_out.rows is None else encoder_out.rows[new_order]
        return EncoderOut(encoder_out.source, rows)


class Decoder(FairseqIncrementalDecoder):
    """p(y_t) = softmax(E o_t + b), around a conditional GRU that gives o_t."""

    def __init__(
        self, dictionary: Dictionary, recurrence: ConditionalGru, embed_dim: int, dropout: float, tied: bool
    ) -> None:
        super().__init__(dictionary)
        self.embed_tokens = Embedding(len(dictionary), embed_dim)
        self.recurrence = recurrence
        self.dropout = Dropout(dropout)
        self.output = None if tied else Linear(embed_dim, len(dictionary))
        self.output_bias = nn.Parameter(torch.zeros(len(dictionary)))

    @property
    def output_weight(self) -> Tensor:
        return (self.output or self.embed_tokens).weight

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: EncoderOut,
        incremental_state: dict[str, Any] | None = None,
        **unused: Any,
    ) -> tuple[Tensor, dict[str, list[Tensor]]]:
        """Logits, B x T x V, with "attn", [B x T x S], and from some models "picture_attn", [B x T x L].

        With an `incremental_state` only the last token is read, and T is 1.
        """
        if incremental_state is None:
            source = (
                encoder_out.source
                if encoder_out.rows is None
                else encoder_out.source.select(encoder_out.rows)
            )
            packing = Packing(prev_output_tokens != self.dictionary.pad())
            outputs, weights = self._outputs(prev_output_tokens, packing, source)
            logits = self.output_layer(packing.unpack(outputs))
            weights = {name: packing.unpack(packed) for name, packed in weights.items()}
        else:
            logits, weights = self.step(
                self._search(incremental_state, encoder_out), prev_output_tokens[:, -1]
            )
            logits, weights = logits[:, None], {name: step[:, None] for name, step in weights.items()}
        return logits, {"attn" if name == "source" else f"{name}_attn": [w] for name, w in weights.items()}

    def losses(self, previous: Tensor, target: Tensor, source: Source, objective: Objective) -> Losses:
        """Those of the translation. previous, target: B x T."""
        packing = Packing(target != self.dictionary.pad())
        outputs, _ = self._outputs(previous, packing, source)
        return Losses(
            *output_loss(outputs, self.output_weight, self.output_bias, packing.pack(target), *objective)
        )

    def start(self, source: Source) -> Search:
        """Begin a search with one row for each sentence."""
        with autocast_as_products(source.mask.device):
            return Search(self.recurrence, source)

    def step(self, search: Search, last_tokens: Tensor) -> tuple[Tensor, Weights]:
        """The next token's logits, rows x V, and the attention weights. last_tokens: rows."""
        with autocast_as_products(last_tokens.device):
            outputs, weights = search.step(self.embed_tokens(last_tokens))
            return self.output_layer(self.dropout(outputs)), weights

    def output_layer(self, features: Tensor, **unused: Any) -> Tensor:
        return linear(features, self.output_weight, self.output_bias)

    def reorder_incremental_state(self, incremental_state: dict[str, Any], new_order: Tensor) -> None:
        if search := self.get_incremental_state(incremental_state, "search"):
            search.select(new_order)

    def _outputs(self, previous: Tensor, packing: Packing, source: Source) -> tuple[Tensor, Weights]:
        words = packing.pack(previous)
        if words.is_cpu:  # a GPU would have to be waited for
            words, tokens = words.unique(return_inverse=True)
        else:
            tokens = torch.arange(len(words), device=words.device)
        # A tied matrix gets a dense gradient from the output layer, to which the look-up adds only its rows.
        sparse = self.output is None and words.is_cpu
        embedded = nn.functional.embedding(words, self.embed_tokens.weight, sparse=sparse)
        outputs, weights = self.recurrence(embedded, tokens, packing, source)
        return self.dropout(outputs), weights

    def _search(self, incremental_state: dict[str, Any], encoder_out: EncoderOut) -> Search:
        search = self.get_incremental_state(incremental_state, "search")
        if search is None:
            search = self.start(encoder_out.source)
            if encoder_out.rows is not None:
                search.select(encoder_out.rows)
            self.set_incremental_state(incremental_state, "search", search)
        return search


class DecoderSteps:
    """The decoder as our beam search drives it."""

    def __init__(self, decoder: Decoder, source: Source) -> None:
        self._decoder, self._search = decoder, decoder.start(source)
        self.reorder = self._search.reorder

    def step(self, last_tokens: Tensor) -> Tensor:
        return self._decoder.step(self._search, last_tokens)[0]
