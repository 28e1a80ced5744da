"""The settings of `mmt embeddings prepare`. They need no numpy, so `--help` and study files are quick."""

from dataclasses import dataclass
from typing import Annotated

from mmt_plugin.settings import Between, CommandSettings, OneOf, setting

FORMATS = ("auto", "text", "binary", "fasttext", "gensim")

# A study's grid varies these three.
Debiasing = Annotated[str, OneOf("none", "abtt", "lc")]
FitOn = Annotated[str, OneOf("vocabulary", "all")]
Norm = Annotated[float | None, Between(1e-6, 1e6, none="keep")]


@dataclass(frozen=True)
class PrepareSettings(CommandSettings):
    """The options of `mmt embeddings prepare`, under the same names. `norm=None` keeps the lengths."""

    debias: Debiasing = setting("abtt", "All-but-the-Top or Localized Centering.", in_study=False)
    components: Annotated[int, Between(0)] = setting(3, "Principal directions that abtt removes.")
    neighbors: Annotated[int, Between(1, 1000)] = setting(10, "Nearest words whose mean lc subtracts.")
    fit_on: FitOn = setting(
        "vocabulary", "Fit the debiasing on the words found, or on the whole file.", in_study=False
    )
    norm: Norm = setting(
        1.0, "Scale all vectors to this mean length. Long ones spoil training.", "LENGTH|keep", in_study=False
    )
    case: Annotated[str, OneOf("auto", "exact", "first")] = setting(
        "auto",
        "first takes the file's first spelling (Mann) even if it has the exact one (mann). "
        "auto does so for lower-cased text where the two often differ.",
    )
    oov: Annotated[str, OneOf("mean", "subword")] = setting(
        "mean", "Unknown words get the mean of the file's other words, or a fastText model's n-grams."
    )
    format: Annotated[str, OneOf(*FORMATS)] = setting(
        "auto", "auto goes by the content. gensim's own files need gensim, as loading them runs code."
    )
    member: str | None = setting(None, "The table to read from a zip with several.", "NAME")
    min_coverage: Annotated[float, Between(0.0, 1.0)] = setting(
        0.8, "Refuse tables that cover a smaller share of the tokens, parts of words aside.", "SHARE"
    )
    # A study file's key `dim` is that of `mmt embeddings train`.
    dim: Annotated[int | None, Between(1)] = setting(
        None,
        "Keep this many principal components after debiasing: the model's width.",
        shown="all",
        in_study=False,
    )
