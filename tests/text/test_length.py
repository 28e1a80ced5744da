import numpy as np

from mmt_plugin.text.length import LengthLimit

SOURCES = np.arange(5000) % 20 + 5


def test_ordinary_pairs_get_the_default_though_a_few_are_misaligned():
    targets = SOURCES + 2
    targets[:3] = 500
    assert LengthLimit.learn(SOURCES, targets) == LengthLimit(2, 10)


def test_long_targets_fit_whether_all_or_only_some_are_long():
    for targets in (6 * SOURCES, np.where(np.arange(5000) < 100, 90, SOURCES)):
        limit = LengthLimit.learn(SOURCES, targets)
        assert all(limit(source) > target for source, target in zip(SOURCES, targets, strict=True))
