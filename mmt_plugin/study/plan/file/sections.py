"""The sections of a study file that name its data, its vectors and its cluster."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidateAs, model_validator

from mmt_plugin.embeddings.pretrain.settings import Settings
from mmt_plugin.embeddings.settings import PrepareSettings
from mmt_plugin.settings import Between, OneOf, suggestion
from mmt_plugin.study.plan.file.yaml_file import FilePath, Mistake, Section
from mmt_plugin.study.plan.flags import Flags, given_in, keys_of, open_flags, section_of
from mmt_plugin.text.preprocessing import TOKENIZERS
from mmt_plugin.text.subwords import KINDS


@dataclass(frozen=True)
class Split:
    """Parallel text in `prefix`.LANGUAGE, as fairseq-preprocess names it.

    `name` stands for {split} in the path of its features, unless it has `features` of its own.
    """

    name: str
    prefix: Path
    features: Path | None = None
    reference_prefix: Path | None = None

    def text(self, language: str) -> Path:
        return Path(f"{self.prefix}.{language}")

    def reference(self, language: str) -> Path:
        return Path(f"{self.reference_prefix or self.prefix}.{language}")


class SubwordsSection(Section):
    kind: Annotated[str, OneOf(*KINDS)]
    model: FilePath


_PREPROCESSING = dict.fromkeys(["lowercase", "normalize_punctuation", "escape"], bool) | {
    "tokenizer": Annotated[str, OneOf(*TOKENIZERS)],
    "subwords": SubwordsSection,
}
_AS_GIVEN = ValidateAs(
    section_of("Steps", _PREPROCESSING), lambda given: given.model_dump(exclude_unset=True)
)


def _template(features: Path) -> Path:
    if "{split}" not in str(features):
        raise Mistake("'features' must hold {split}, as in data/{split}.features.h5.")
    return features


FeatureTemplate = Annotated[FilePath, AfterValidator(_template)]


class DataSection(Section):
    """Either a `folder` from `mmt prepare`, or text that the study binarises."""

    folder: FilePath | None = None
    train: FilePath | None = None
    valid: FilePath | None = None
    features: FeatureTemplate | None = None
    words: Annotated[int | None, Between(1, none="all")] = 10_000
    joined_dictionary: bool = False
    preprocessing: Annotated[dict[str, Any], _AS_GIVEN] | None = None

    @model_validator(mode="before")
    @classmethod
    def _folder_alone(cls, given: Any) -> Any:
        return {"folder": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "DataSection":
        given = self.model_fields_set
        if self.folder:
            for key in sorted(given - {"folder", "features"}):
                raise Mistake(f"`mmt prepare` has settled '{key.replace('_', '-')}'. Remove it.", key)
            self.features = self.features or self.folder / "{split}.features.h5"
        elif lacking := {"train", "valid"} - given:
            raise Mistake(f"'data' lacks '{min(lacking)}'. Add it, or give a 'folder' from `mmt prepare`.")
        if self.joined_dictionary and "words" not in given:
            self.words = None  # a limit that suits one language would cut off the other's words
        return self


class TestSection(Section):
    text: FilePath
    features: FilePath | None = None
    reference: FilePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _prefix_alone(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


@dataclass(frozen=True)
class VectorSource:
    """One language's word vectors: the file `source`, or with `pretraining` trained on that corpus."""

    source: Path
    pretraining: Flags | None
    preparing: Flags


_PRETRAINING = keys_of(Settings) | {"tokenize": bool}
_PREPARING = keys_of(PrepareSettings)
_EVERY_LANGUAGE = "*"


def _for_languages(annotation: Any) -> Any:
    """The type of a key that takes one value, or one for each of some languages."""
    spread = BeforeValidator(lambda value: value if isinstance(value, dict) else {_EVERY_LANGUAGE: value})
    return Annotated[dict[str, annotation], spread]


def _vector_sources(section: Section) -> dict[str, VectorSource]:
    given = given_in(section)
    files, corpus = given.pop("files", None), given.pop("corpus", None)
    if (files is None) == (corpus is None) or (corpus and "method" not in given):
        raise Mistake("a set of vectors needs either 'files', or 'corpus' and 'method'.")
    paths = corpus or files or {}
    sources = {language: VectorSource(path, {} if corpus else None, {}) for language, path in paths.items()}
    for key, values in given.items():
        for language in values.keys() - {*sources, _EVERY_LANGUAGE}:
            raise Mistake(f"unknown key '{language}'. {suggestion(language, sources)}", key, language)
        for language, source in sources.items():
            flags = source.preparing if key.replace("-", "_") in _PREPARING else source.pretraining
            if flags is None:
                raise Mistake(f"'{key}' is for vectors trained on a 'corpus'. Remove it.", key)
            if (value := values.get(language, values.get(_EVERY_LANGUAGE))) is not None:
                flags[key] = value
    for language, source in sources.items():
        method = "fasttext" if source.pretraining is None else source.pretraining.get("method")
        if method is None:
            raise Mistake(f"'method' has no value for '{language}'. Add one.", "method")
        if source.preparing.get("oov") == "subword" and method != "fasttext":
            raise Mistake(f"'oov: subword' needs fastText's n-grams, not {method}. Remove it.", "oov")
    return sources


_VECTOR_KEYS = dict.fromkeys(["files", "corpus"], dict[str, FilePath]) | {
    name: _for_languages(annotation) for name, annotation in (_PRETRAINING | _PREPARING).items()
}
VectorSet = Annotated[
    dict[str, VectorSource], ValidateAs(section_of("Vectors", _VECTOR_KEYS), _vector_sources)
]

_OWN_SBATCH = "job-name dependency array nodes ntasks ntasks-per-node output error signal".split()


def _sbatch_options(given: dict[str, str]) -> dict[str, str | bool]:
    options = open_flags(given, dict.fromkeys(_OWN_SBATCH, "Remove it."))
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", str(options.get("cpus-per-task", 1))):
        raise Mistake("'cpus-per-task' must be a whole number from 1.", "cpus-per-task")
    if "time" in options:
        options["time"] = str(_minutes(str(options["time"])))
    return options


def _minutes(time: str) -> int:
    """Slurm's M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. submitit tells a timeout by the minutes."""
    match = re.fullmatch(r"(?:([0-9]{1,4})-)?([0-9]{1,7}(?::[0-9]{1,2}){0,2})", time)
    if not match:
        raise Mistake(f"'{time}' is not a time limit. Write minutes, 12:00:00 or 2-00:00:00.", "time")
    parts = [int(part) for part in match[2].split(":")]
    starts_with_hours = match[1] is not None or len(parts) == 3
    hours, minutes, seconds = [*([] if starts_with_hours else [0]), *parts, 0, 0][:3]
    total = (int(match[1] or 0) * 24 + hours) * 60 + minutes + (seconds > 0)
    if total < 2:
        raise Mistake("'time' must be 2 minutes or more: a job is requeued 90 seconds before it.", "time")
    return total


class SlurmSection(Section):
    """sbatch's options for the jobs of cells, and changes to them for the steps that cells share."""

    options: Annotated[Flags, ValidateAs(dict[str, str], _sbatch_options)] = {}
    shared_options: Annotated[Flags, ValidateAs(dict[str, str], _sbatch_options)] = {}
    requeues: Annotated[int, Between(0)] = 10

    @property
    def shared(self) -> Flags:
        return self.options | self.shared_options
