"""The conditional GRU: two GRU cells with attention between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mmt_plugin.modules.gru.attention import AdditiveAttention, Memory
from mmt_plugin.modules.gru.source import Source
from mmt_plugin.modules.kernels.activations import gru_gates, tanh
from mmt_plugin.modules.kernels.step_linear import StepLinear
from mmt_plugin.modules.linear import Linear
from mmt_plugin.modules.packing import Packing, first_rows

# Attention weights by what they are spread over: "source" (rows x S), "picture" (rows x L).
Weights = dict[str, Tensor]


@dataclass
class Loop:
    """What the steps of one batch share."""

    first_state: StepLinear
    second_input: StepLinear
    second_state: StepLinear
    memories: dict[str, Memory]

    def keep(self, sentences: Tensor) -> None:
        """Go on with these sentences only."""
        for memory in self.memories.values():
            memory.keep(sentences)


class ConditionalGru(nn.Module):
    """From the previous word's embedding e_t to the output o_t.

    s_0 = tanh(W summary);  r_t = GRU_1(e_t, s_t-1);  c_t = attention(r_t, h);  s_t = GRU_2(c_t, r_t);
    o_t = tanh(W s_t + W c_t + W e_t). A subclass may add `more_context` values to c_t.
    """

    def __init__(
        self, embed_dim: int, hidden_size: int, source_dim: int, attention_dim: int, more_context: int = 0
    ) -> None:
        super().__init__()
        context_dim = source_dim + more_context
        self.initial = Linear(source_dim, hidden_size)
        self.first_input = Linear(embed_dim, 3 * hidden_size, bias=True)
        self.first_state = Linear(hidden_size, 3 * hidden_size, bias=True)
        self.attention = AdditiveAttention(hidden_size, source_dim, attention_dim)
        self.second_input = Linear(context_dim, 3 * hidden_size, bias=True)
        self.second_state = Linear(hidden_size, 3 * hidden_size, bias=True)
        self.state_output = Linear(hidden_size, embed_dim)
        self.context_output = Linear(context_dim, embed_dim)
        self.word_output = Linear(embed_dim, embed_dim)

    def forward(
        self, words: Tensor, tokens: Tensor, packing: Packing, source: Source
    ) -> tuple[Tensor, Weights]:
        """The whole-sequence pass. Returns o, N x E, and the weights, both packed.

        words: U x E, each embedding once, so that it is projected once; tokens: N, packed, rows of `words`.
        """
        loop, state = self.start(source.select(packing.order), packing.sizes)
        steps = []
        for from_word in self.first_input(words).index_select(0, tokens).split(packing.sizes):
            state, context, weights = self._advance(loop, from_word, first_rows(state, len(from_word)))
            steps.append((state, context, weights))
        states, contexts, attended = zip(*steps, strict=True)
        from_words = self.word_output(words).index_select(0, tokens)
        outputs = self._output(torch.cat(states), torch.cat(contexts), from_words)
        return outputs, {name: torch.cat([step[name] for step in attended]) for name in loop.memories}

    def start(self, source: Source, sizes: Sequence[int] | None = None) -> tuple[Loop, Tensor]:
        """A batch's loop and s_0, B x H. Without `sizes`, the rows at each step, the loop is for a search."""
        layers = (self.first_state, self.second_input, self.second_state)
        first_state, second_input, second_state = (layer.for_steps(sizes) for layer in layers)
        loop = Loop(first_state, second_input, second_state, self.memories(source, sizes))
        return loop, tanh(self.initial(source.summary))

    def step(self, loop: Loop, words: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Weights]:
        """One step of a search. words: rows x E; state: rows x H. Returns o_t, s_t and the weights."""
        state, context, weights = self._advance(loop, self.first_input(words), state)
        return self._output(state, context, self.word_output(words)), state, weights

    def memories(self, source: Source, sizes: Sequence[int] | None) -> dict[str, Memory]:
        """What this decoder attends to."""
        return {"source": self.attention(source.states, source.mask, sizes)}

    def context(self, loop: Loop, proposal: Tensor, previous: Tensor) -> tuple[Tensor, Weights]:
        """c_t from r_t (`proposal`) and s_t-1 (`previous`), both rows x H."""
        context, weights = loop.memories["source"].read(proposal)
        return context, {"source": weights}

    def _advance(self, loop: Loop, from_word: Tensor, previous: Tensor) -> tuple[Tensor, Tensor, Weights]:
        proposal = gru_gates(from_word, loop.first_state(previous), previous)
        context, weights = self.context(loop, proposal, previous)
        state = gru_gates(loop.second_input(context), loop.second_state(proposal), proposal)
        return state, context, weights

    def _output(self, states: Tensor, contexts: Tensor, from_words: Tensor) -> Tensor:
        return tanh(self.state_output(states) + self.context_output(contexts) + from_words)
