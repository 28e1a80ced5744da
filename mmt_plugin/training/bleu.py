"""Validation BLEU, in meters that hold plain numbers.

fairseq's own keep numpy arrays, which end up in checkpoints and which torch then refuses to load.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairseq.data import Dictionary
from fairseq.logging import metrics
from sacrebleu.metrics import BLEU
from torch import Tensor

from mmt_plugin.evaluation.spacing import written_without_spaces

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

    subwords: how they are marked. detokenize: fairseq's --eval-bleu-detok. examples: some target sentences.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        subwords: str | None,
        detokenize: Callable[[str], str],
        tokenized: bool,
        examples: Sequence[Tensor],
    ) -> None:
        self._dictionary, self._subwords, self._detokenize = dictionary, subwords, detokenize
        unspaced = written_without_spaces([self.text(tokens, "") for tokens in examples])
        self.tokenizer = "char" if unspaced else "none" if tokenized else "13a"
        self._metric = BLEU(tokenize=self.tokenizer, force=True)

    def text(self, tokens: Tensor, unknown: str) -> str:
        ignored = {self._dictionary.pad()}
        return self._detokenize(
            self._dictionary.string(tokens.cpu(), self._subwords, False, ignored, unk_string=unknown)
        )

    def statistics(self, translations: Sequence[Tensor], targets: Sequence[Tensor]) -> dict[str, int]:
        """One batch's entries for the log."""
        references = [self.text(tokens, UNKNOWN_IN_REFERENCE) for tokens in targets]
        hypotheses = [self.text(tokens, UNKNOWN_IN_TRANSLATION) for tokens in translations]
        bleu = self._metric.corpus_score(hypotheses, [references])
        in_references = self._metric.corpus_score(references, [references]).totals
        values = (bleu.sys_len, bleu.ref_len, *bleu.counts, *bleu.totals, *in_references)
        return dict(zip(STATISTICS, values, strict=True))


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
