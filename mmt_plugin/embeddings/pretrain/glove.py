"""GloVe (Pennington, Socher and Manning 2014).

It minimises the sum of f(X_ij) (w_i . c_j + b_i + b'_j - log X_ij)^2 / 2 over all cells with X_ij > 0,
where f(x) = min(1, x / x_max)^0.75, and returns w + c.
"""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.compiling import compiled
from mmt_plugin.embeddings.pretrain.cooccurrence import Pairs, count_cooccurrences
from mmt_plugin.embeddings.pretrain.corpus import Corpus
from mmt_plugin.embeddings.pretrain.settings import Settings
from mmt_plugin.progress import progress

logger = logging.getLogger(__name__)

Floats = NDArray[np.float32]

ALPHA = 0.75
WORD, CONTEXT = 0, 1
PAIRS_PER_TASK = 1 << 16


@dataclass(frozen=True)
class GloveModel:
    """Both arrays are 2 x words x (dim + 1): words, then contexts; a row's last number is its bias."""

    weights: Floats
    squares: Floats  # AdaGrad's sums

    @classmethod
    def initial(cls, words: int, dim: int, seed: int) -> "GloveModel":
        """Small uniform weights and sums of 1, as in the reference program."""
        weights = np.random.default_rng(seed).random((2, words, dim + 1), np.float32)
        weights -= 0.5
        weights /= dim
        return cls(weights, np.ones_like(weights))

    def learn(self, pairs: Pairs, x_max: float, learning_rate: float) -> float:
        """One AdaGrad step on the cell (i, j) and one on (j, i) of each pair. Returns their summed loss.

        Threads may call this at once: as in the reference program, they update without locks.
        """
        return _learn(self.weights, self.squares, pairs, float(x_max), float(learning_rate))

    def vectors(self) -> Floats:
        """words x dim."""
        return self.weights[WORD, :, :-1] + self.weights[CONTEXT, :, :-1]


def train_glove(corpus: Corpus, settings: Settings, folder: Path) -> Floats:
    """Returns words x dim, in the order of `corpus.counts`. The counts are kept in `folder`."""
    counts = count_cooccurrences(corpus, settings.window, settings.memory, settings.seed, folder)
    model = GloveModel.initial(len(corpus.counts), settings.dim, settings.seed)

    def learn(pairs: Pairs) -> float:
        return model.learn(pairs, settings.x_max, settings.learning_rate)

    losses: list[float] = []
    with (
        progress("Training GloVe", counts.pairs * settings.epochs) as advance,
        ThreadPoolExecutor(settings.threads) as pool,
    ):
        # The caller refuses the vectors of a run that has diverged, so it need not go on.
        while len(losses) < settings.epochs and math.isfinite(sum(losses)):
            loss = 0.0
            for block in counts.blocks(PAIRS_PER_TASK * settings.threads):
                loss += sum(pool.map(learn, np.array_split(block, settings.threads)))
                advance(len(block))
            losses.append(loss / counts.pairs)
    logger.info(f"Loss per word pair ({counts.pairs:,}): {losses[0]:.4g} at first, {losses[-1]:.4g} at last.")
    return model.vectors()


@compiled
def _learn(weights: Floats, squares: Floats, pairs: Pairs, x_max: float, rate: float) -> float:
    loss = 0.0
    for index in range(len(pairs)):
        first, second, count = pairs[index]["first"], pairs[index]["second"], pairs[index]["count"]
        importance, target = min(1.0, count / x_max) ** ALPHA, math.log(count)
        for mirrored in range(1 if first == second else 2):
            i, j = (second, first) if mirrored else (first, second)
            word, context = weights[WORD, i], weights[CONTEXT, j]
            error = _score(word, context) - target
            loss += 0.5 * importance * error * error
            _step(word, context, squares[WORD, i], squares[CONTEXT, j], np.float32(rate * importance * error))
    return loss


@compiled
def _score(word: Floats, context: Floats) -> np.float32:
    total = word[-1] + context[-1]
    for k in range(len(word) - 1):
        total += word[k] * context[k]
    return total


@compiled
def _step(word: Floats, context: Floats, word_squares: Floats, context_squares: Floats, slope: float) -> None:
    """AdaGrad in the reference program's form: the sums take the gradient times the rate, after the step."""
    for k in range(len(word) - 1):
        word_change, context_change = slope * context[k], slope * word[k]
        word[k] -= word_change / np.sqrt(word_squares[k])
        context[k] -= context_change / np.sqrt(context_squares[k])
        word_squares[k] += word_change * word_change
        context_squares[k] += context_change * context_change
    word[-1] -= slope / np.sqrt(word_squares[-1])
    context[-1] -= slope / np.sqrt(context_squares[-1])
    word_squares[-1] += slope * slope
    context_squares[-1] += slope * slope
