"""How a sentence becomes a model's tokens: as the checkpoint records, as flags say, or as it stands."""

import logging
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from fairseq.data import Dictionary
from torch import Tensor

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import some
from mmt_plugin.files import PathLike
from mmt_plugin.text.evidence import guess_preprocessing
from mmt_plugin.text.preprocessing import FILE_NAME, TOKENIZERS, Preprocessing
from mmt_plugin.text.subwords import detect_subwords, sentencepiece_without_paths
from mmt_plugin.text.tokenizing import Tokenizer

logger = logging.getLogger(__name__)

MAX_CHARACTERS, MAX_TOKENS = 200_000, 20_000  # of one line


@dataclass(frozen=True)
class Side:
    """A model's source or target side. `split` turns a sentence into tokens."""

    name: str
    language: str
    dictionary: Dictionary
    split: Callable[[str], list[str]]
    max_tokens: int = MAX_TOKENS

    def tokens(self, texts: Sequence[str], lines: Sequence[int] | None = None) -> list[list[str]]:
        """Each sentence's tokens. Those that the model does not know are logged. lines: for messages."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("A sentence is a str, and `translate_all` and `score_all` take lists of them.")
        sentences = [self._checked(*pair) for pair in zip(texts, lines or range(len(texts)), strict=True)]
        if unknown := [token for tokens in sentences for token in tokens if token not in self.dictionary]:
            total, examples = sum(map(len, sentences)), some([word[:40] for word in dict.fromkeys(unknown)])
            note = f"The model does not know {len(unknown):,} of the {total:,} {self.name} tokens: {examples}"
            if 2 * len(unknown) > total:
                logger.warning(f"{note}. Is the text in its {self.name} language ({self.language})?")
            else:
                logger.info(note)
        return sentences

    def numbered(self, tokens: list[str]) -> Tensor:
        """A sentence as the model reads it, with its end mark."""
        # The marks below <unk> are the model's own: a typed `<pad>` is just an unknown word.
        unknown = self.dictionary.unk()
        return torch.tensor(
            [*(max(self.dictionary.index(t), unknown) for t in tokens), self.dictionary.eos()]
        )

    def _checked(self, text: str, line: int) -> list[str]:
        try:
            text.encode("utf-8")
        except UnicodeEncodeError:
            raise InputError(f"Line {line + 1} is not valid UTF-8. Check the terminal's encoding.") from None
        if len(text) > MAX_CHARACTERS or len(tokens := self.split(text)) > self.max_tokens:
            raise InputError(
                f"The {self.name} of line {line + 1} is over the limit of {self.max_tokens:,} tokens or "
                f"{MAX_CHARACTERS:,} characters. Give one sentence a line."
            )
        return tokens


class RawText:
    """Running text on both sides. dictionary: that of the language which `encode` reads."""

    def __init__(self, dictionary: Dictionary, preprocessing: Preprocessing) -> None:
        self._tokenizer = Tokenizer(preprocessing)
        composed, decomposed = (
            sum(unicodedata.is_normalized(form, word) for word in dictionary.symbols)
            for form in ("NFC", "NFD")
        )
        self._compose = composed >= decomposed

    def encode(self, text: str) -> list[str]:
        # Text from a Mac often has its accents as characters of their own, which no dictionary word matches.
        return self._tokenizer.encode(unicodedata.normalize("NFC", text) if self._compose else text)

    def decode(self, tokens: Sequence[str]) -> str:
        return self._tokenizer.decode(tokens)


def stated_preprocessing(records: Mapping[str, Record], folder: PathLike | None) -> Preprocessing | None:
    """That in a folder's preprocessing.json if a folder is given, else the checkpoints'. records: by path."""
    if folder is None:
        stated = {path: record.preprocessing for path, record in records.items() if record.preprocessing}
        for path in list(stated)[1:]:
            first = next(iter(stated))
            ours, theirs = _comparable(stated[first]), _comparable(stated[path])
            if differing := [key for key in ours if ours[key] != theirs[key]]:
                raise InputError(
                    f"{first} and {path} can't be an ensemble: their text was prepared differently "
                    f"({', '.join(differing)}). Give models that were trained on one data folder."
                )
        return next(iter(stated.values()), None)
    if (found := Preprocessing.read(folder)) is None:
        raise InputError(
            f"{folder} is not a folder with a {FILE_NAME}. Give the folder that holds that file."
        )
    return found


def _comparable(steps: Preprocessing) -> dict[str, object]:
    """An export has its run's SentencePiece model without the paths in it."""
    if steps.subwords and steps.subwords.kind == "sentencepiece":
        return vars(steps) | {"subwords": sentencepiece_without_paths(steps.subwords.content)}
    return vars(steps)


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
