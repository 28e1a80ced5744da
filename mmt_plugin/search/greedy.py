"""Beam 1 without a beam search's bookkeeping. It gives what fairseq's `SequenceGenerator` gives."""

from typing import Any, Protocol

import torch
from fairseq.search import BeamSearch
from torch import Tensor

from mmt_plugin.modules.kernels.best_word import row_max
from mmt_plugin.search.beam import Hypotheses, LimitedGenerator


class Steps(Protocol):
    """A model's decoder in the course of a search, with one row for each sentence that is still running."""

    def step(self, last_tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The next token's logits, rows x V, and the attention over the source, rows x S."""

    def reorder(self, rows: Tensor) -> None:
        """Go on with these rows."""


class GreedyGenerator:
    """Stands in front of a stock generator, follows its settings, and leaves forced prefixes to it."""

    def __init__(self, stock: LimitedGenerator) -> None:
        self.stock, self.model = stock, stock.model.single_model
        self.eos, self.symbols_to_strip_from_output = stock.eos, stock.symbols_to_strip_from_output

    @staticmethod
    def can_replace(stock: Any) -> bool:
        """Whether a generator does nothing but pick the likeliest words of one model."""
        return (
            type(stock) is LimitedGenerator
            and type(stock.search) is BeamSearch
            and stock.beam_size == 1
            and stock.model.models_size == 1
            and stock.lm_model is None
            and stock.repeat_ngram_blocker is None
            and getattr(stock, "token_indices_to_suppress", None) is None
        )

    @torch.no_grad()
    def generate(self, models: Any, sample: dict[str, Any], **options: Any) -> Hypotheses:
        """One hypothesis for each sentence of the batch."""
        inputs = {name: value for name, value in sample["net_input"].items() if name != "prev_output_tokens"}
        forced = any(value is not None for value in options.values())
        if forced or (search := self.model.start_search(inputs)) is None:
            return self.stock.generate(models, sample, **options)
        # The hypotheses are made outside inference mode, since fairseq changes their scores in place.
        return self._hypotheses(*map(torch.cat, zip(*self._search(search, sample), strict=True)))

    @torch.inference_mode()
    def _search(self, search: Steps, sample: dict[str, Any]) -> list[tuple[Tensor, ...]]:
        """For each step: the sentences that are still running, their words, scores and attention."""
        limits = self.stock.limits(sample)
        running = torch.arange(len(limits), device=sample["net_input"]["src_tokens"].device)
        last_steps, shortest = running.new_tensor(limits), min(limits)
        words = torch.full_like(running, self.eos)
        steps: list[tuple[Tensor, ...]] = []
        for step in range(max(limits) + 1):
            logits, weights = search.step(words)
            scores, words = self._choose(
                logits, step, last_steps[running] == step if step >= shortest else None
            )
            steps.append((running, words, scores, weights))
            going_on = (words != self.eos).nonzero()[:, 0]
            if not len(going_on):
                break
            if len(going_on) < len(words):
                running, words = running[going_on], words[going_on]
                search.reorder(going_on)
        return steps

    def _choose(self, logits: Tensor, step: int, must_end: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each row's best word and its log-probability. logits: rows x V; must_end: rows."""
        stock = self.stock
        if stock.temperature != 1:
            logits = logits / stock.temperature
        logits = logits.float()
        scores = torch.log_softmax(logits, 1, out=logits if logits.is_cpu else None)
        scores[:, stock.pad] = -torch.inf
        if stock.unk_penalty:
            scores[:, stock.unk] -= stock.unk_penalty
        if step < stock.min_len:
            scores[:, self.eos] = -torch.inf
        best, words = row_max(scores)
        if must_end is None:
            return best, words
        return torch.where(must_end, scores[:, self.eos], best), words.masked_fill(must_end, self.eos)

    def _hypotheses(self, sentences: Tensor, words: Tensor, scores: Tensor, weights: Tensor) -> Hypotheses:
        """Sort the steps' rows by sentence. sentences, words, scores: N; weights: N x S."""
        order, lengths = sentences.argsort(stable=True), sentences.bincount()
        totals = scores.new_zeros(len(lengths)).index_add_(0, sentences, scores)
        if self.stock.normalize_scores:
            totals /= lengths.float() ** self.stock.len_penalty
        sizes, no_alignment = lengths.tolist(), torch.empty(0)
        parts = (words[order].split(sizes), scores[order].split(sizes), weights[order].t().split(sizes, 1))
        return [
            [{"tokens": t, "positional_scores": p, "attention": a, "score": s, "alignment": no_alignment}]
            for t, p, a, s in zip(*parts, totals, strict=True)
        ]
