"""Validation BLEU, in meters that hold plain numbers.

fairseq's own keep numpy arrays, which end up in checkpoints and which torch then refuses to load.
"""

from collections.abc import Mapping
from typing import Any

from fairseq.logging import metrics
from sacrebleu.metrics import BLEU

ORDERS = range(4)
# What `TranslationTask.valid_step` logs.
STATISTICS = (
    "_bleu_sys_len",
    "_bleu_ref_len",
    *(f"_bleu_counts_{order}" for order in ORDERS),
    *(f"_bleu_totals_{order}" for order in ORDERS),
)


def log_bleu(logging_outputs: list[dict[str, Any]]) -> None:
    """Add one validation batch's n-gram counts to the corpus BLEU."""
    if any(STATISTICS[0] in log for log in logging_outputs):
        for name in STATISTICS:
            metrics.log_scalar(name, float(sum(log.get(name, 0) for log in logging_outputs)))
        metrics.log_derived("bleu", _bleu)


def _bleu(meters: Mapping[str, Any]) -> float:
    length, reference_length, *counts = (round(meters[name].sum) for name in STATISTICS)
    return round(
        BLEU.compute_bleu(counts[:4], counts[4:], length, reference_length, smooth_method="exp").score, 2
    )
