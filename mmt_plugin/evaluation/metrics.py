"""BLEU and chrF from sacreBLEU, as scores that keep their statistics for each sentence."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.spacing import is_tokenised, written_without_spaces
from mmt_plugin.text.languages import base_language

METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF", "meteor": "METEOR"}
_BLOCK_SENTENCES = 500


@dataclass(frozen=True)
class Score:
    """One system's score by one metric, from 0 to 100.

    statistics: sentences x counts. `from_totals` turns the sum of any of its rows into a score, and
    `value` is that of all rows. Only scores with the same signature can be compared.
    """

    metric: str
    value: float
    signature: str
    statistics: NDArray[np.int64] = field(repr=False, compare=False)
    from_totals: Callable[[NDArray], float] = field(repr=False, compare=False)


def bleu(
    hypotheses: Sequence[str],
    *references: Sequence[str],
    tokenize: str | None = None,
    lowercase: bool = False,
    language: str | None = None,
) -> Score:
    """Corpus BLEU against one or more lists of references, by default with their `default_tokenizer`."""
    check_parallel(hypotheses, references)
    tokenize = tokenize or default_tokenizer(references[0], language)
    return _score("bleu", _bleu_metric(tokenize, lowercase), hypotheses, references)


def chrf(hypotheses: Sequence[str], *references: Sequence[str], lowercase: bool = False) -> Score:
    """Corpus chrF2 against one or more lists of references."""
    return _score("chrf", CHRF(lowercase=lowercase), hypotheses, references)


def default_tokenizer(references: Sequence[str], language: str | None = None) -> str:
    """`none` for tokenised references, and else sacreBLEU's default for the language.

    Where that would be 13a and the text has no spaces, as in Thai, it is `char`.
    """
    if is_tokenised(references):
        return "none"
    general = "char" if written_without_spaces(references) else BLEU.TOKENIZER_DEFAULT
    return BLEU._TOKENIZER_MAP.get(base_language(language or ""), general)


def tokenize_lines(lines: Sequence[str], tokenize: str = "none", lowercase: bool = False) -> list[str]:
    """The lines as BLEU sees them with these settings."""
    metric = _bleu_metric(tokenize, lowercase)
    return [metric.tokenizer((line.lower() if lowercase else line).rstrip()) for line in composed(lines)]


def composed(lines: Sequence[str]) -> list[str]:
    """The lines in Unicode NFC, the form that every metric sees, in which a letter has one spelling."""
    return [unicodedata.normalize("NFC", line) for line in lines]


def check_parallel(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    """Refuse lists that do not pair up: sacreBLEU would score the shorter one's worth in silence."""
    if not references or any(isinstance(lines, str) for lines in (hypotheses, *references)):
        raise TypeError("Give a list of hypotheses and at least one list of references.")
    for lines in references:
        if len(lines) != len(hypotheses):
            raise InputError(
                f"There are {len(hypotheses):,} translations and {len(lines):,} references. "
                "Give one translation for each reference."
            )
    if not len(hypotheses):
        raise InputError("There are no sentences to score. Give at least one.")


def _bleu_metric(tokenize: str, lowercase: bool) -> BLEU:
    if tokenize not in BLEU.TOKENIZERS:
        raise InputError(f"sacreBLEU has no tokeniser {tokenize!r}. Use one of {', '.join(BLEU.TOKENIZERS)}.")
    try:
        return BLEU(tokenize=tokenize, lowercase=lowercase, force=True)
    except (ImportError, RuntimeError, OSError) as error:
        reason = " ".join(str(error).split())
        raise InputError(
            f"sacreBLEU's tokeniser {tokenize} can't be loaded: {reason.rstrip('.')}. "
            "`--tokenize char` needs no package, but gives another score."
        ) from None


def _score(
    name: str, metric: Metric, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
) -> Score:
    check_parallel(hypotheses, references)
    rows = []
    # In blocks, as sacreBLEU holds the n-grams of all the references that it is given at once.
    for start in range(0, len(hypotheses), _BLOCK_SENTENCES):
        block = slice(start, start + _BLOCK_SENTENCES)
        said, *wanted = (composed(lines[block]) for lines in (hypotheses, *references))
        # It has no public way to the statistics; its own significance tests use these private methods.
        rows += metric._extract_corpus_statistics(said, wanted)
    statistics = np.array(rows, dtype=np.int64)
    from_totals = partial(_from_totals, metric)
    value = from_totals(statistics.sum(axis=0).tolist())
    return Score(name, value, str(metric.get_signature()), statistics, from_totals)


def _from_totals(metric: Metric, totals: Sequence[float] | NDArray) -> float:
    return float(metric._compute_score_from_stats(list(totals)).score)
