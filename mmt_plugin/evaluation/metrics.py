"""What a metric is, and BLEU, chrF and TER from sacreBLEU. A score keeps its statistics for each sentence."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sacrebleu
from numpy.typing import ArrayLike, NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.spacing import is_tokenised, written_without_spaces
from mmt_plugin.text.languages import base_language

METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF", "meteor": "METEOR"}
ALL_TITLES = METRIC_TITLES | {"chrf++": "chrF++", "ter": "TER"}  # with those that run only on request
_BLOCK_SENTENCES = 500

Segment = tuple[str, ...]  # a translation, then its references
_Sacre = sacrebleu.BLEU | sacrebleu.CHRF | sacrebleu.TER


@dataclass(frozen=True)
class Score:
    """One system's score by one metric, from 0 to 100. TER, where lower is better, may be over 100.

    statistics: sentences x counts. `from_totals` turns the sum of any of its rows into a score, and
    `value` is that of all rows. Only scores with the same signature can be compared.
    """

    metric: str
    value: float = field(init=False)
    signature: str
    statistics: NDArray[np.int64] = field(repr=False, compare=False)
    from_totals: Callable[[NDArray], float] = field(repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", self.from_totals(self.statistics.sum(axis=0)))

    def of_sentences(self, places: ArrayLike) -> "Score":
        """The score of the sentences at these places, which count from 0."""
        return replace(self, statistics=self.statistics.take(np.asarray(places), axis=0))


class Metric(ABC):
    """A corpus score that follows from counts for each sentence, which is all that significance tests need.

    tokenize: a sacreBLEU tokeniser, by default the references' `default_tokenizer`.
    """

    name: ClassVar[str]

    def __init__(self, language: str | None = None) -> None:
        self.language = language

    def score(
        self,
        hypotheses: Sequence[str],
        *references: Sequence[str],
        tokenize: str | None = None,
        lowercase: bool = False,
    ) -> Score:
        """One system's score against one or more lists of references."""
        return self.score_all([hypotheses], *references, tokenize=tokenize, lowercase=lowercase)[0]

    def score_all(
        self,
        systems: Sequence[Sequence[str]],
        *references: Sequence[str],
        tokenize: str | None = None,
        lowercase: bool = False,
    ) -> list[Score]:
        """Each system's score. Systems share many sentences, and each of those is measured once."""
        if not systems:
            return []
        for hypotheses in systems:
            check_parallel(hypotheses, references)
        tokenize = tokenize or default_tokenizer(references[0], self.language)
        wanted = [self.prepare(lines, tokenize) for lines in references]
        texts = [list(zip(self.prepare(lines, tokenize), *wanted, strict=True)) for lines in systems]
        distinct: dict[Segment, int] = {}
        places = [[distinct.setdefault(segment, len(distinct)) for segment in text] for text in texts]
        return list(map(self.measure(list(distinct), tokenize, lowercase).of_sentences, places))

    def prepare(self, lines: Sequence[str], tokenize: str) -> list[str]:
        """One text as `measure` needs it."""
        return composed(lines)

    @abstractmethod
    def measure(self, segments: Sequence[Segment], tokenize: str, lowercase: bool) -> Score:
        """The score of these segments, with a row of statistics for each."""


class Bleu(Metric):
    name = "bleu"

    def measure(self, segments: Sequence[Segment], tokenize: str, lowercase: bool) -> Score:
        return _measure(self.name, _sacrebleu(tokenize, lowercase), segments)


class Chrf(Metric):
    name = "chrf"

    def measure(self, segments: Sequence[Segment], tokenize: str, lowercase: bool) -> Score:
        return _measure(self.name, sacrebleu.CHRF(lowercase=lowercase), segments)


class ChrfPlusPlus(Metric):
    """chrF with words and pairs of words beside the character n-grams (Popović 2017)."""

    name = "chrf++"

    def measure(self, segments: Sequence[Segment], tokenize: str, lowercase: bool) -> Score:
        return _measure(self.name, sacrebleu.CHRF(word_order=2, lowercase=lowercase), segments)


class Ter(Metric):
    """Translation edit rate (Snover et al. 2006). Like sacreBLEU's default, it always ignores letter case."""

    name = "ter"

    def measure(self, segments: Sequence[Segment], tokenize: str, lowercase: bool) -> Score:
        # Otherwise a whole Chinese or Japanese sentence would be one word.
        asian = written_without_spaces([segment[1] for segment in segments])
        return _measure(self.name, sacrebleu.TER(normalized=asian, asian_support=asian), segments)


ON_REQUEST: dict[str, Metric] = {metric.name: metric for metric in (ChrfPlusPlus(), Ter())}


def brevity(bleu: Score) -> dict[str, float]:
    """BLEU's `brevity_penalty`, and the `length_ratio` of translations to references that it follows from."""
    said, wanted = bleu.statistics[:, :2].sum(axis=0).tolist()
    penalty = 1.0 if said >= wanted else math.exp(1 - wanted / said) if said else 0.0
    return {"brevity_penalty": penalty, "length_ratio": said / wanted if wanted else 0.0}


def bleu(
    hypotheses: Sequence[str],
    *references: Sequence[str],
    tokenize: str | None = None,
    lowercase: bool = False,
    language: str | None = None,
) -> Score:
    """Corpus BLEU against one or more lists of references, by default with their `default_tokenizer`."""
    return Bleu(language).score(hypotheses, *references, tokenize=tokenize, lowercase=lowercase)


def chrf(hypotheses: Sequence[str], *references: Sequence[str], lowercase: bool = False) -> Score:
    """Corpus chrF2 against one or more lists of references."""
    return Chrf().score(hypotheses, *references, tokenize="none", lowercase=lowercase)


def by_metric(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as JSON gives them: by metric, with None where one of the usual three did not run."""
    return {
        metric: values.get(metric) for metric in ALL_TITLES if metric in METRIC_TITLES or metric in values
    }


def default_tokenizer(references: Sequence[str], language: str | None = None) -> str:
    """`none` for tokenised references, and else sacreBLEU's default for the language.

    Where that would be 13a and the text has no spaces, as in Thai, it is `char`.
    """
    if is_tokenised(references):
        return "none"
    general = "char" if written_without_spaces(references) else sacrebleu.BLEU.TOKENIZER_DEFAULT
    return sacrebleu.BLEU._TOKENIZER_MAP.get(base_language(language or ""), general)


def tokenize_lines(lines: Sequence[str], tokenize: str = "none", lowercase: bool = False) -> list[str]:
    """The lines as BLEU sees them with these settings."""
    metric = _sacrebleu(tokenize, lowercase)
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


def _sacrebleu(tokenize: str, lowercase: bool) -> sacrebleu.BLEU:
    if tokenize not in (known := sacrebleu.BLEU.TOKENIZERS):
        raise InputError(f"sacreBLEU has no tokeniser {tokenize!r}. Use one of {', '.join(known)}.")
    try:
        return sacrebleu.BLEU(tokenize=tokenize, lowercase=lowercase, force=True)
    except (ImportError, RuntimeError, OSError) as error:
        reason = " ".join(str(error).split())
        raise InputError(
            f"sacreBLEU's tokeniser {tokenize} can't be loaded: {reason.rstrip('.')}. "
            "`--tokenize char` needs no package, but gives another score."
        ) from None


def _measure(name: str, metric: _Sacre, segments: Sequence[Segment]) -> Score:
    """sacreBLEU has no public way to the statistics; its own significance tests use these private methods."""
    rows = []
    # In blocks, as sacreBLEU holds the n-grams of all the references that it is given at once.
    for start in range(0, len(segments), _BLOCK_SENTENCES):
        said, *wanted = zip(*segments[start : start + _BLOCK_SENTENCES], strict=True)
        rows += metric._extract_corpus_statistics(said, wanted)
    # TER divides edits by the references' mean length. Both times their number are whole, in the same ratio.
    factor = len(segments[0]) - 1 if isinstance(metric, sacrebleu.TER) else 1
    statistics = np.rint(np.array(rows) * factor).astype(np.int64)
    return Score(name, str(metric.get_signature()), statistics, partial(_from_totals, metric))


def _from_totals(metric: _Sacre, totals: NDArray) -> float:
    # Python's numbers are faster than numpy's, but only numpy's keep the rounding of float32.
    counts = list(totals) if totals.dtype == np.float32 else totals.tolist()
    return float(metric._compute_score_from_stats(counts).score)
