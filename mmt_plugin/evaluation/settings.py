"""The settings of `mmt score` and `mmt probe`. They are here so that reading them imports no torch."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from mmt_plugin.settings import Between, CommandSettings, OneOf, setting, suggestion


def _known_tokenizer(name: str) -> str:
    from sacrebleu.metrics import BLEU

    if name not in BLEU.TOKENIZERS:
        raise ValueError(suggestion(name, list(BLEU.TOKENIZERS)))
    return name


def _known_mask(mask: str) -> str:
    if not re.fullmatch(r"colou?rs|none|after:[0-9]{1,9}|words:.+", mask):
        raise ValueError("That is not a mask. Use colors, words:FILE, after:K or none.")
    return mask


Draws = Annotated[int, Between(1, 1_000_000)]
Seed = Annotated[int, Between(0, 2**64 - 1)]
ExtraMetric = Annotated[str, OneOf("chrf++", "ter"), BeforeValidator(str.lower)]


@dataclass(frozen=True)
class ComparingSettings(CommandSettings):
    """How translations are compared with their references."""

    tokenize: Annotated[str, AfterValidator(_known_tokenizer)] | None = setting(
        None,
        "sacreBLEU's tokeniser: none, 13a, intl, char, zh, ja-mecab and the rest.",
        "NAME",
        shown="none for tokenised references, else sacreBLEU's for the language",
    )
    lowercase: bool = setting(False, "Ignore letter case.")
    force: bool = setting(False, "Score even if the references seem to be other text, or prepared otherwise.")


@dataclass(frozen=True)
class ScoreSettings(ComparingSettings):
    meteor_jar: Path | None = setting(None, "meteor-1.5.jar.", "FILE", "METEOR_JAR, or the installed one")
    no_meteor: bool = setting(False, "Leave METEOR out.")
    resamples: Draws = setting(1000, "Bootstrap resamples, for intervals.", in_study=False)
    trials: Draws = setting(10_000, "Trials of the randomisation test, for p-values.", in_study=False)
    seed: Seed = setting(12345, "Random seed of the resamples and the trials.", in_study=False)
    metric: tuple[ExtraMetric, ...] = setting(
        (), "Add this metric. Repeat it for both.", "chrf++|ter", in_study=False
    )


@dataclass(frozen=True)
class SearchSettings(CommandSettings):
    """`mmt translate` has these too."""

    beam: Annotated[int, Between(1, 100)] = setting(1, "The beam's size.")
    max_length: Annotated[int | None, Between(1, 10_000)] = setting(
        None,
        "The most tokens in a translation.",
        shown="the checkpoint's limit, which follows the source's length",
    )


@dataclass(frozen=True)
class TranslateSettings(SearchSettings):
    beam: Annotated[int | None, Between(1, 100)] = setting(  # type: ignore[assignment]
        None, "The beam's size.", shown="the model's published one: 5 for our Transformers, otherwise 1"
    )
    nbest: Annotated[int | None, Between(1, 100)] = setting(
        None, "Print this many translations of each line, as line<TAB>score<TAB>text. It widens the beam."
    )


@dataclass(frozen=True)
class ProbeSettings(SearchSettings):
    mask_source: tuple[Annotated[str, AfterValidator(_known_mask)], ...] = setting(
        (),
        "Also probe with these words hidden: colors, words:FILE, after:K or none. Repeat it for more.",
        "MASK",
        shown="colors, or after:4 if the text names none",
    )
    lenpen: Annotated[float, Between(-100.0, 100.0)] = setting(
        1.0, "The length penalty of fairseq-generate: more favours longer translations."
    )
    shuffles: Annotated[int, Between(1, 1000)] = setting(5, "How many times the pictures are shuffled.")
    trials: Draws = setting(1000, "Trials of the permutation test.")
    seed: Seed = setting(1, "Random seed of the shuffles and the test.")
    meteor: bool = setting(False, "Score with METEOR too; see `mmt install-meteor`.")
