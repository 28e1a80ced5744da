from argparse import Namespace

import numpy as np
import pytest

from mmt_plugin.training.corpus import TO_BE_SCALED, Scaled, scale_defaults


@pytest.mark.parametrize(
    ("lengths", "warmup", "expected"),
    [
        ([14] * 29_000, TO_BE_SCALED, (4096, 2000)),
        ([14] * 6250, TO_BE_SCALED, (2048, 1000)),  # a quarter of the tokens
        ([14] * 6250, 77, (2048, 77)),
        ([3, 872], TO_BE_SCALED, (872, 100)),  # the longest line still fits
    ],
)
def test_the_batch_and_the_warm_up_shrink_with_the_corpus_unless_given(lengths, warmup, expected):
    sections = {
        "dataset": Namespace(max_tokens=TO_BE_SCALED),
        "lr_scheduler": Namespace(warmup_updates=warmup),
    }
    cfg = Namespace(**sections, optimization=Namespace(), checkpoint=Namespace())
    scale_defaults(cfg, {"max_tokens": Scaled(4096), "warmup_updates": Scaled(2000)}, np.array(lengths))
    assert (cfg.dataset.max_tokens, cfg.lr_scheduler.warmup_updates) == expected
