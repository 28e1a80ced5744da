"""Validation BLEU, in meters that hold plain numbers.

fairseq's own keep numpy arrays, which end up in checkpoints and which torch then refuses to load.
"""

import json
import logging
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from fairseq.data import encoders
from fairseq.logging import metrics
from sacrebleu.metrics import BLEU
from torch import Tensor

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.evaluation.spacing import written_without_spaces

logger = logging.getLogger(__name__)

EXAMPLES = 1000
ORDERS = range(4)
STATISTICS = (
    "_bleu_sys_len",
    "_bleu_ref_len",
    *(f"_bleu_{kind}_{order}" for kind in ("counts", "totals", "reference") for order in ORDERS),
)
# Characters of no text, so that an unknown word matches nothing, however it is tokenised.
UNKNOWN_IN_TRANSLATION, UNKNOWN_IN_REFERENCE = "\ue000", "\ue001"


class ValidationBleu:
    """BLEU over words with subwords joined, or over characters where the target is written without spaces.

    cfg: the task's, with fairseq's --eval-bleu flags. targets: the sentences that show how it is written.
    """

    def __init__(self, cfg: Any, record: Record, targets: Sequence[Tensor]) -> None:
        self.search = Namespace(**{"beam": 1} | json.loads(cfg.eval_bleu_args))
        self._cfg, self._dictionary = cfg, record.target_dictionary
        self._subwords = cfg.eval_bleu_remove_bpe or record.subword_kind
        detokenizer = Namespace(tokenizer=cfg.eval_bleu_detok, **json.loads(cfg.eval_bleu_detok_args))
        self._detokenize = encoders.build_tokenizer(detokenizer).decode
        examples = [self._text(targets[line], "") for line in range(min(len(targets), EXAMPLES))]
        spaced = "none" if cfg.eval_tokenized_bleu else "13a"
        self._metric = BLEU(tokenize="char" if written_without_spaces(examples) else spaced, force=True)

    def statistics(self, found: Sequence[Sequence[Mapping[str, Tensor]]], targets: Tensor) -> dict[str, int]:
        """One batch's entries for the log. found: each sentence's hypotheses; targets: B x T."""
        hypotheses = [self._text(best["tokens"], UNKNOWN_IN_TRANSLATION) for best, *_ in found]
        references = [self._text(tokens, UNKNOWN_IN_REFERENCE) for tokens in targets]
        if self._cfg.eval_bleu_print_samples:
            logger.info(f"example hypothesis: {self._text(found[0][0]['tokens'], '<unk>')}")
            logger.info(f"example reference: {self._text(targets[0], '<unk>')}")
        bleu = self._metric.corpus_score(hypotheses, [references])
        in_references = self._metric.corpus_score(references, [references]).totals
        values = (bleu.sys_len, bleu.ref_len, *bleu.counts, *bleu.totals, *in_references)
        return dict(zip(STATISTICS, values, strict=True))

    def _text(self, tokens: Tensor, unknown: str) -> str:
        padding = {self._dictionary.pad()}
        return self._detokenize(
            self._dictionary.string(tokens.cpu(), self._subwords, False, padding, unknown)
        )


def log_bleu(logging_outputs: list[dict[str, Any]]) -> None:
    """Add one validation batch's n-gram counts to the corpus BLEU."""
    if any(STATISTICS[0] in log for log in logging_outputs):
        for name in STATISTICS:
            metrics.log_scalar(name, float(sum(log.get(name, 0) for log in logging_outputs)))
        metrics.log_derived("bleu", _bleu)


def _bleu(meters: Mapping[str, Any]) -> float:
    length, reference_length, *counts = (round(meters[name].sum) for name in STATISTICS)
    # Where no reference has four words, no translation can match a 4-gram, and BLEU would stay 0.
    order = max(1, sum(map(bool, counts[8:])))
    score = BLEU.compute_bleu(
        counts[:order], counts[4 : 4 + order], length, reference_length, "exp", max_ngram_order=order
    )
    return round(score.score, 2)
