"""From what a beam search noted at each step to its hypotheses."""

from typing import NamedTuple

import torch
from torch import Tensor

from mmt_plugin.errors import InputError

Hypotheses = list[list[dict[str, Tensor]]]


class Candidates(NamedTuple):
    """A step's best continuations. They are numbered through all steps, row by row."""

    sentences: Tensor  # B, those that were still running
    parents: Tensor  # B x N, the numbers of the candidates that these continue, or -1
    words: Tensor  # B x N
    totals: Tensor  # B x N, the log-probabilities of the whole hypotheses
    finished: Tensor  # B x N


def trace_back(steps: list[Candidates], beam: int, length_penalty: float) -> Hypotheses:
    """Each sentence's first `beam` finished hypotheses, best first, in fairseq's form and on the CPU."""
    sentences, parents, words, totals, finished = (torch.cat(part).cpu() for part in zip(*steps, strict=True))
    found: list[list[int]] = [[] for _ in steps[0].sentences]
    ends = finished.flatten().nonzero()[:, 0]
    for end, sentence in zip(ends.tolist(), sentences[ends // words.shape[1]].tolist(), strict=True):
        found[sentence].append(end)
    if not all(found):
        raise InputError(
            "The model's scores are not numbers, so its training has diverged. Train with a lower --lr."
        )
    trail = [torch.tensor([end for each in found for end in each[:beam]])]
    for _ in steps:
        trail.append(parents.take(trail[-1]).where(trail[-1] >= 0, -1))
    paths = torch.stack(trail[::-1], 1)  # a row for each hypothesis, with -1s before its start
    real = paths >= 0
    sums, lengths = totals.take(paths).where(real, 0), real.sum(1)
    parts = (part[real[:, 1:]].split(lengths.tolist()) for part in (words.take(paths[:, 1:]), sums.diff()))
    scores, nothing = sums[:, -1] / (lengths.double() ** length_penalty).float(), torch.empty(0)
    hypotheses = (
        {
            "tokens": tokens,
            "positional_scores": each,
            "score": score,
            "attention": nothing,
            "alignment": nothing,
        }
        for tokens, each, score in zip(*parts, scores, strict=True)
    )
    return [
        sorted((next(hypotheses) for _ in each[:beam]), key=lambda one: -one["score"].item())
        for each in found
    ]
