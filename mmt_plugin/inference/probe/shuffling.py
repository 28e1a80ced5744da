"""Giving lines other pictures than their own (Elliott 2018), and testing whether that changes a score."""

import hashlib
from collections.abc import Sequence

import numpy as np

from mmt_plugin.data.pictures import Indices, StoredPictures
from mmt_plugin.evaluation.metrics import Score


def distinct_pictures(stored: StoredPictures) -> Indices:
    """Each line's picture, or -1, with one number for all rows that have the same name or the same features.

    A file without names may store a picture once for each of its captions.
    """
    named, lines = np.unique(stored.identities(stored.pictures), return_inverse=True)
    first: dict[bytes, int] = {}
    for index in np.flatnonzero(named >= 0):
        features = stored.read(stored.kinds[0], named[index : index + 1]).numpy()
        named[index] = first.setdefault(hashlib.sha256(features.data).digest(), named[index])
    return named[lines]


def derange(pictures: Indices, random: np.random.Generator) -> Indices:
    """Swap the pictures so that no line keeps its own. Lines that shared one still do, and -1 stays."""
    present = pictures >= 0
    distinct, places = np.unique(pictures[present], return_inverse=True)
    if len(distinct) < 2:
        raise ValueError("it takes two pictures to swap")
    order = random.permutation(distinct)
    while (order == distinct).any():  # e draws on average
        order = random.permutation(distinct)
    swapped = pictures.copy()
    swapped[present] = order[places]
    return swapped


def permutation_p_value(
    right: Score, others: Sequence[Score], groups: Indices, trials: int, seed: int
) -> float:
    """How often chance puts one system as far from the others' mean as `right` is, in either direction.

    If it does not matter which picture a sentence gets, its translations are interchangeable. So each trial
    deals them out among the systems anew. With one other system this is paired approximate randomisation.
    groups: a number for each sentence. Those that share one, a picture's captions, move together.
    """
    by_sentence = np.stack([score.statistics for score in (right, *others)], axis=1)  # N x systems x counts
    numbers = np.unique(groups, return_inverse=True)[1]
    by_group = np.zeros((numbers.max() + 1, *by_sentence.shape[1:]), dtype=np.int64)
    np.add.at(by_group, numbers, by_sentence)
    varies = (by_group != by_group[:, :1]).any(axis=(1, 2))
    if not varies.any():
        return 1.0
    fixed, moving = by_group[~varies].sum(0), by_group[varies]
    systems, rows = np.arange(by_group.shape[1]), np.arange(len(moving))[:, None]

    def distance(turns: Indices) -> float:
        totals = fixed + moving[rows, (turns[:, None] + systems) % len(systems)].sum(0)
        first, *rest = map(right.from_totals, totals)
        return abs(first - sum(rest) / len(rest))

    random = np.random.default_rng(seed)
    observed = distance(np.zeros(len(moving), dtype=np.int64)) - 1e-9  # a tie must not be lost to rounding
    as_far = sum(distance(random.integers(len(systems), size=len(moving))) >= observed for _ in range(trials))
    return (as_far + 1) / (trials + 1)
