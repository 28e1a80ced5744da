"""The likeliest ways in which the hypotheses of a beam search go on."""

import numba
import numpy as np
import torch
from torch import Tensor

from mmt_plugin.compiling import compiled
from mmt_plugin.modules.kernels.loops import Array, Loop, exp, largest

GROUP = 256  # words that are passed over together, unless one of them is among the best so far


def plain_best_words(
    logits: Tensor, totals: Tensor, bonuses: Tensor, rules: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Each sentence's highest `count` of log_softmax(logits) + bonus + total, and their places in K x V.

    logits: B x K x V; totals: B x K; bonuses: R x V; rules: B, the row of `bonuses` for each sentence.
    A score that is not a number counts as -inf.
    """
    scores = logits.log_softmax(2).nan_to_num_(-torch.inf, None, -torch.inf)
    return scores.add_(bonuses[rules, None]).add_(totals[:, :, None]).flatten(1).topk(count)


def best_words(
    logits: Tensor, totals: Tensor, bonuses: Tensor, rules: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """`plain_best_words`, reading each row of logits from memory once."""
    if not Loop.takes(logits):
        return plain_best_words(logits, totals, bonuses, rules, count)
    scores = logits.new_full((len(logits), count + 1), -torch.inf)
    places, tied = rules.new_zeros(scores.shape), torch.zeros(len(logits), dtype=torch.bool)
    _best_words(logits, totals, bonuses, rules, scores, places, tied)
    scores, places = scores[:, :count], places[:, :count]
    if tied.any():  # fairseq takes equal scores in the order in which `topk` happens to give them
        scores[tied], places[tied] = plain_best_words(logits[tied], totals[tied], bonuses, rules[tied], count)
    return scores, places


@Loop
def _best_words(
    logits: Array,
    totals: Array,
    bonuses: Array,
    rules: Array,
    scores: Array,
    places: Array,
    tied: Array,
) -> None:
    for i in numba.prange(len(logits)):
        tied[i] = _of_a_sentence(logits[i], totals[i], bonuses[rules[i]], scores[i], places[i])


@compiled
def _of_a_sentence(logits: Array, totals: Array, bonus: Array, scores: Array, places: np.ndarray) -> bool:
    """Keep `scores` and `places` sorted while the words go by. Returns whether two of the best are equal."""
    for beam in range(len(logits)):
        row, mass = logits[beam], np.float32(0)
        peak = largest(row)
        for word in range(len(row)):
            mass += exp(row[word] - peak)
        offset = totals[beam] - (peak + np.log(mass))
        for start in range(0, len(row), GROUP):
            group, added, better = row[start : start + GROUP], bonus[start : start + GROUP], False
            for word in range(len(group)):
                better |= group[word] + added[word] + offset > scores[-1]
            for word in range(len(group) if better else 0):
                score, rank = group[word] + added[word] + offset, len(scores) - 1
                if score > scores[rank]:
                    while rank and score > scores[rank - 1]:
                        scores[rank], places[rank] = scores[rank - 1], places[rank - 1]
                        rank -= 1
                    scores[rank], places[rank] = score, beam * len(row) + start + word
    tied = False
    for rank in range(1, len(scores)):
        tied |= scores[rank - 1] == scores[rank] > -np.inf
    return tied
