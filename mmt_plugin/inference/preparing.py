"""How a sentence becomes a model's tokens: as the checkpoint records, as flags say, or as it stands."""

import logging
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike
from mmt_plugin.text.evidence import guess_preprocessing
from mmt_plugin.text.preprocessing import FILE_NAME, TOKENIZERS, Preprocessing
from mmt_plugin.text.subwords import CONTINUES, STARTS, detect_subwords
from mmt_plugin.text.tokenizing import Tokenizer

logger = logging.getLogger(__name__)


class RawText:
    """Running text on both sides."""

    def __init__(self, record: Record, preprocessing: Preprocessing) -> None:
        self._tokenizer = Tokenizer(preprocessing)
        words = record.source_dictionary.symbols
        composed, decomposed = (
            sum(unicodedata.is_normalized(form, word) for word in words) for form in ("NFC", "NFD")
        )
        self._compose = composed >= decomposed

    def encode(self, text: str) -> list[str]:
        # Text from a Mac often has its accents as characters of their own, which no dictionary word matches.
        return self._tokenizer.encode(unicodedata.normalize("NFC", text) if self._compose else text)

    def decode(self, tokens: Sequence[str]) -> str:
        return self._tokenizer.decode(tokens)


class TokenizedText:
    """Text that is tokenised as the training data was. A line without subword marks is still split."""

    def __init__(self, preprocessing: Preprocessing | None) -> None:
        self._subwords = preprocessing.subwords if preprocessing else None
        self._split: Callable[[str], list[str]] | None = None

    def encode(self, text: str) -> list[str]:
        tokens = text.split()
        if not self._subwords or any(t.endswith(CONTINUES) or t.startswith(STARTS) for t in tokens):
            return tokens
        self._split = self._split or self._subwords.splitter()
        return self._split(" ".join(tokens))


def stated_preprocessing(record: Record, folder: PathLike | None) -> Preprocessing | None:
    """That in a folder's preprocessing.json if a folder is given, else the checkpoint's."""
    if folder is None:
        return record.preprocessing
    if (found := Preprocessing.read(folder)) is None:
        raise InputError(
            f"{folder} is not a folder with a {FILE_NAME}. Give the folder that holds that file."
        )
    return found


def raw_text_settings(
    record: Record,
    stated: Preprocessing | None,
    tokenizer: str | None,
    lowercase: bool | None,
    escape: bool | None,
) -> Preprocessing:
    """`stated`, or else what the source dictionary suggests. A setting that is given wins."""
    if tokenizer not in (None, *TOKENIZERS):
        raise InputError(f"There is no tokeniser {tokenizer!r}. Use {' or '.join(TOKENIZERS)}.")
    settings = stated or _guess(record)
    if tokenizer not in (None, settings.tokenizer):
        moses = tokenizer == "moses"
        settings = replace(
            settings, tokenizer=str(tokenizer), normalize_punctuation=moses, escape=moses and settings.escape
        )
    settings = replace(
        settings,
        lowercase=settings.lowercase if lowercase is None else lowercase,
        escape=settings.escape if escape is None else escape,
    )
    if stated is None and tokenizer is None:
        logger.warning(
            "The checkpoint does not record how its text was prepared. Going by its dictionary: "
            "--tokenizer %s --%slowercase --%sescape. Give these flags or --pretokenized to settle it.",
            settings.tokenizer,
            "" if settings.lowercase else "no-",
            "" if settings.escape else "no-",
        )
    return settings


def _guess(record: Record) -> Preprocessing:
    dictionary = record.source_dictionary
    words = dictionary.symbols[dictionary.nspecial :]
    if kind := detect_subwords(words):
        raise InputError(
            f"The model reads subwords ({kind}), and the checkpoint does not record how to make them. Give "
            f"--preprocessing the folder of a {FILE_NAME} that names the subword model, or give the pieces "
            "with --pretokenized."
        )
    return guess_preprocessing(words, record.source_language, record.target_language)
