"""Giving lines other pictures than their own (Elliott 2018)."""

import hashlib

import numpy as np

from mmt_plugin.data.pictures import Indices, StoredPictures, rearranged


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


def choices_of_pictures(
    stored: StoredPictures, pictures: Indices, shuffles: int, seed: int
) -> list[StoredPictures]:
    """The right pictures, each shuffle of them, and none. pictures: from `distinct_pictures`."""
    wrong = [derange(pictures, np.random.default_rng([seed, run])) for run in range(shuffles)]
    return [stored, *(rearranged(stored, choice) for choice in (*wrong, np.full_like(pictures, -1)))]
