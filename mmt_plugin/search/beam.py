"""Beam search for every model that has `Steps`. It gives what fairseq's `SequenceGenerator` gives.

Shapes use B sentences, a beam of K, and V words.
"""

from collections.abc import Iterator
from typing import Any, Protocol

import torch
from fairseq.search import BeamSearch
from torch import Tensor

from mmt_plugin.modules.kernels.best_words import best_words
from mmt_plugin.modules.kernels.products import constant_weights
from mmt_plugin.search.hypotheses import Candidates, Hypotheses, trace_back
from mmt_plugin.search.stock import LimitedGenerator

GPU_STRETCH = 4  # steps that a GPU takes before it is asked which sentences have finished
TOO_EARLY, FREE, MUST_END = range(3)  # whether a sentence may end


class Steps(Protocol):
    """A model's decoder in the course of a search. It starts with one row for each sentence."""

    def step(self, last_tokens: Tensor) -> Tensor:
        """The next token's logits, rows x V. last_tokens: rows."""

    def reorder(self, rows: Tensor) -> None:
        """Go on with these rows: sentences x K. Each line's are of one sentence; sentences may drop out."""


class BeamGenerator:
    """Stands in front of a stock generator, follows its settings, and leaves forced tokens to it."""

    def __init__(self, stock: LimitedGenerator) -> None:
        self.stock = stock
        self.eos, self.symbols_to_strip_from_output = stock.eos, stock.symbols_to_strip_from_output
        if all(weights.is_cpu for weights in stock.model.parameters()):
            # Numba takes half a second to start, which belongs to loading and not to the first sentences.
            zeros = torch.zeros(1, 2, dtype=torch.float32)
            best_words(zeros[:, None], zeros[:, :1], zeros, torch.tensor([0]), 1)

    @staticmethod
    def can_replace(stock: Any) -> bool:
        """Whether a generator does nothing but a plain beam search, whose beam can always be filled."""
        return (
            type(stock) is LimitedGenerator
            and type(stock.search) is BeamSearch
            and stock.vocab_size > 2 * stock.beam_size
            and stock.min_len < stock.max_len
            and stock.lm_model is None
            and stock.repeat_ngram_blocker is None
            and getattr(stock, "token_indices_to_suppress", None) is None
        )

    def generate(self, models: Any, sample: dict[str, Any], **options: Any) -> Hypotheses:
        """Each sentence's K hypotheses, best first."""
        stock = self.stock
        inputs = {name: value for name, value in sample["net_input"].items() if name != "prev_output_tokens"}
        if any(value is not None for value in options.values()):
            return stock.generate(models, sample, **options)
        with constant_weights():
            members = [model.start_search(inputs) for model in stock.model.models]
            if None in members:
                return stock.generate(models, sample, **options)
            with torch.inference_mode():
                steps = list(_Search(stock, members, stock.limits(sample), inputs["src_tokens"].device))
        # The hypotheses are made outside inference mode, since fairseq changes their scores in place.
        return trace_back(steps, stock.beam_size, stock.len_penalty if stock.normalize_scores else 0)


class _Search:
    """One batch's search. Of a step's 2K best candidates, those among the first K that end are finished, and
    the first K that do not end go on. A sentence is done once K of its hypotheses have finished.
    """

    def __init__(
        self, stock: LimitedGenerator, members: list[Steps], limits: list[int], device: torch.device
    ) -> None:
        self.stock, self.members = stock, members
        self.last_steps, self.longest = torch.tensor(limits, device=device), max(limits)
        self.sentences = torch.arange(len(limits), device=device)
        self.finished = torch.zeros_like(self.sentences)
        # The hypotheses that go on, B x K: their last words, their scores, and their numbers as candidates.
        self.words = torch.full((len(limits), 1), stock.eos, device=device)
        self.totals = torch.zeros(self.words.shape, dtype=torch.float32, device=device)
        self.numbers, self.numbered = torch.full_like(self.words, -1), 0
        self.rows: Tensor | None = None  # where the members have them, if they have to be reordered

        self.bonuses = self.totals.new_zeros(3, stock.vocab_size)
        self.bonuses[:, stock.unk] = -stock.unk_penalty
        self.bonuses[:, stock.pad] = self.bonuses[TOO_EARLY, stock.eos] = self.bonuses[MUST_END] = -torch.inf
        self.bonuses[MUST_END, stock.eos] = 0

    def __iter__(self) -> Iterator[Candidates]:
        first, stretch = 0, 1 if self.words.is_cpu else GPU_STRETCH
        while len(self.sentences):
            yield from map(self._step, range(first, min(first + stretch, self.longest + 1)))
            first += stretch
            self._keep(((self.finished < self.stock.beam_size) & (self.last_steps >= first)).nonzero()[:, 0])

    def _step(self, step: int) -> Candidates:
        """Nothing here reads from the device."""
        stock, (sentences, width), beam = self.stock, self.words.shape, self.stock.beam_size
        rules = torch.where(self.last_steps > step, TOO_EARLY if step < stock.min_len else FREE, MUST_END)
        logits = self._logits().view(sentences, width, -1)
        totals, places = best_words(logits, self.totals, self.bonuses, rules, 2 * beam)
        beams, words = places // stock.vocab_size, places % stock.vocab_size
        ending = (words == stock.eos) & (totals > -torch.inf)
        going_on = ending.byte().argsort(dim=1, stable=True)[:, :beam]
        ending[:, beam:] = False
        candidates = Candidates(self.sentences, self.numbers.gather(1, beams), words, totals, ending)

        lines = torch.arange(sentences, device=words.device)[:, None]
        self.finished += ending.sum(1)
        self.words, self.totals = words.gather(1, going_on), totals.gather(1, going_on)
        self.numbers = self.numbered + 2 * beam * lines + going_on
        self.numbered += words.numel()
        self.rows = width * lines + beams.gather(1, going_on) if beam > 1 else None
        return candidates

    def _keep(self, lines: Tensor) -> None:
        if len(lines) < len(self.sentences):
            self.rows = lines[:, None] if self.rows is None else self.rows[lines]
            for name in ("sentences", "last_steps", "finished", "words", "totals", "numbers"):
                setattr(self, name, getattr(self, name)[lines])

    def _logits(self) -> Tensor:
        """An ensemble's are the logarithm of its members' summed probabilities."""
        logits, temperature = [], self.stock.temperature
        for member in self.members:
            if self.rows is not None:
                member.reorder(self.rows)
            own = member.step(self.words.flatten())
            logits.append((own if temperature == 1 else own / temperature).float())
        if len(logits) == 1:
            return logits[0]
        return torch.stack(logits).log_softmax(2).logsumexp(0)
