"""What a checkpoint holds beside its weights, so that it is all that translation needs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from fairseq.data import Dictionary

from mmt_plugin.errors import InputError
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.files import PathLike
from mmt_plugin.text.length import LengthLimit
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subwords import detect_subwords

FORMAT_VERSION = 1


@dataclass
class Record:
    """Stored as plain data, in a checkpoint's "task_state"."""

    source_language: str
    target_language: str
    source_dictionary: Dictionary
    target_dictionary: Dictionary
    features: FeatureSpec | None = None
    preprocessing: Preprocessing | None = None
    masking: Masking | None = None
    # SHA-256 of the text and the pictures of training and validation, and of the files that it started from.
    checksums: dict[str, str] = field(default_factory=dict)
    # One entry a validation: epoch, end_of_epoch, updates, lr and the logged scores.
    history: list[dict[str, Any]] = field(default_factory=list)
    schedule_start: int = 0  # the number of those entries before the last --reset-lr-scheduler
    length_limit: LengthLimit = field(default_factory=LengthLimit)
    allow_missing_images: bool = False  # whether it was trained with that flag

    @property
    def subword_kind(self) -> str | None:
        """That of the target side: None, "subword_nmt" or "sentencepiece"."""
        stated = self.preprocessing.subword_kind if self.preprocessing else None
        return stated or detect_subwords(self.target_dictionary.symbols)

    def to_plain(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "source_language": self.source_language,
            "target_language": self.target_language,
            "source_dictionary": _dictionary_to_plain(self.source_dictionary),
            "target_dictionary": _dictionary_to_plain(self.target_dictionary),
            "features": self.features.to_plain() if self.features else None,
            "preprocessing": self.preprocessing.to_plain() if self.preprocessing else None,
            "masking": self.masking.to_plain() if self.masking else None,
            "checksums": dict(self.checksums),
            "history": list(self.history),
            "schedule_start": self.schedule_start,
            "length_limit": asdict(self.length_limit),
            "allow_missing_images": self.allow_missing_images,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any] | None, name: PathLike) -> "Record":
        """The record in a "task_state". `name` is the checkpoint's, for messages."""
        if not plain or "format_version" not in plain:
            raise InputError(
                f"{name} holds no dictionaries: it was not trained with --task multimodal_translation."
            )
        if plain["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{name} has format_version {plain['format_version']}, and this release reads "
                f"{FORMAT_VERSION}. Upgrade mmt-plugin."
            )
        return cls(
            plain["source_language"],
            plain["target_language"],
            _dictionary_from_plain(plain["source_dictionary"]),
            _dictionary_from_plain(plain["target_dictionary"]),
            FeatureSpec.from_plain(plain["features"]) if plain["features"] else None,
            Preprocessing.from_plain(plain["preprocessing"]) if plain["preprocessing"] else None,
            Masking.from_plain(plain["masking"]) if plain["masking"] else None,
            dict(plain["checksums"]),
            list(plain["history"]),
            plain.get("schedule_start", 0),
            LengthLimit(**plain.get("length_limit", {})),
            plain.get("allow_missing_images", False),
        )

    def dictionary_difference(self, source: Dictionary, target: Dictionary) -> str | None:
        """Any two dictionaries of one size would fit the weights, and give fluent nonsense."""
        sides = (("source", self.source_dictionary, source), ("target", self.target_dictionary, target))
        for side, trained, given in sides:
            if trained.symbols != given.symbols:
                pairs = enumerate(zip(trained.symbols, given.symbols, strict=False))
                place = next(
                    (f"line {i - given.nspecial + 1} is {b!r}, not {a!r}" for i, (a, b) in pairs if a != b),
                    f"it has {len(given)} words, not {len(trained)}",
                )
                return f"the {side} dictionary differs ({place})"
        return None

    def check_dictionaries(
        self, source: Dictionary, target: Dictionary, checkpoint: PathLike, data: PathLike
    ) -> None:
        if difference := self.dictionary_difference(source, target):
            raise InputError(
                f"{data} does not suit {checkpoint} ({self.source_language} to {self.target_language}): "
                f"{difference}. Prepare the text with that model's dictionaries (`mmt prepare --like`, or "
                "fairseq-preprocess --srcdict and --tgtdict). For a new experiment, use another --save-dir."
            )


def _dictionary_to_plain(dictionary: Dictionary) -> dict[str, list[Any]]:
    start = dictionary.nspecial
    return {"words": dictionary.symbols[start:], "counts": [int(count) for count in dictionary.count[start:]]}


def _dictionary_from_plain(plain: Mapping[str, list[Any]]) -> Dictionary:
    dictionary = Dictionary()
    for word, count in zip(plain["words"], plain["counts"], strict=True):
        dictionary.add_symbol(word, n=count, overwrite=True)
    return dictionary
