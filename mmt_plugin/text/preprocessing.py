"""`DATA/preprocessing.json`: how raw text became the tokens that a model was trained on."""

import base64
import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, open_binary, read_json, read_lines
from mmt_plugin.text.languages import language_pairs
from mmt_plugin.text.subwords import KINDS, SubwordModel

FILE_NAME = "preprocessing.json"
FORMAT_VERSION = 1
TOKENIZERS = ("moses", "none")


@dataclass(frozen=True)
class Preprocessing:
    """The steps from raw text to tokens, in their order. The defaults are Multi30k's."""

    source_language: str = "en"
    target_language: str = "de"
    lowercase: bool = True
    normalize_punctuation: bool = True
    tokenizer: str = "moses"
    escape: bool = True
    subwords: SubwordModel | None = None

    @property
    def subword_kind(self) -> str | None:
        """None, "subword_nmt" or "sentencepiece"."""
        return self.subwords.kind if self.subwords else None

    @classmethod
    def read(cls, data_folder: PathLike) -> "Preprocessing | None":
        """The folder's preprocessing.json, or None if it has none.

        Languages that are left out come from the names of the folder's binarised files. Without the Moses
        tokeniser, its punctuation rules and escapes are off unless the file asks for them.
        """
        path = Path(data_folder) / FILE_NAME
        if not path.exists() and not path.is_symlink():
            return None
        plain = read_json(path)
        settings: dict[str, Any] = _languages_in(path.parent) | _checked_settings(plain, path)
        return cls(**settings, subwords=_read_subwords(plain.get("subwords"), path))

    def to_plain(self) -> dict[str, Any]:
        """Plain data for a checkpoint: it holds the subword model itself (in base 64), and no path."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.subwords:
            content = base64.b64encode(self.subwords.content).decode("ascii")
            plain["subwords"] = {"kind": self.subwords.kind, "content": content}
        return {"format_version": FORMAT_VERSION, **plain}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "Preprocessing":
        """The inverse of `to_plain`."""
        settings = _checked_settings(plain, "The checkpoint's preprocessing")
        stored = plain.get("subwords")
        subwords = SubwordModel(stored["kind"], base64.b64decode(stored["content"])) if stored else None
        return cls(**settings, subwords=subwords)


def _checked_settings(plain: Any, name: PathLike) -> dict[str, Any]:
    """All settings that `plain` gives but `subwords`."""
    if not isinstance(plain, Mapping):
        raise InputError(f'{name} must be a JSON object, such as {{"format_version": 1, "lowercase": true}}.')
    version = plain.get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {json.dumps(version)}, and this release reads {FORMAT_VERSION}. "
            "Correct it, or upgrade mmt-plugin."
        )
    _refuse_unknown_keys(plain, ["format_version", *(field.name for field in fields(Preprocessing))], name)
    settings = {key: value for key, value in plain.items() if key not in ("format_version", "subwords")}
    for key, value in settings.items():
        if key == "tokenizer":
            valid, wanted = value in TOKENIZERS, '"moses" or "none"'
        elif key.endswith("_language"):
            valid = isinstance(value, str) and bool(re.fullmatch(r"[\w-]+", value, re.ASCII))
            wanted = 'a language code such as "en"'
        else:
            valid, wanted = isinstance(value, bool), "true or false, without quotes"
        if not valid:
            raise InputError(f'{name}: "{key}" is {json.dumps(value)}. Make it {wanted}.')
    if settings.get("tokenizer") == "none":
        return {"normalize_punctuation": False, "escape": False} | settings
    return settings


def _refuse_unknown_keys(plain: Mapping[str, Any], known: Sequence[str], name: PathLike) -> None:
    for key in plain:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            cure = f'Did you mean "{close[0]}"?' if close else f"The keys are {', '.join(known)}."
            raise InputError(f'{name}: unknown key "{key}". {cure}')


def _languages_in(folder: Path) -> dict[str, str]:
    """The languages of fairseq's `train.en-de.en.idx`, if the folder holds one pair."""
    pairs = language_pairs(folder)
    if len(pairs) != 1:
        return {}
    source, target = pairs.pop()
    return {"source_language": source, "target_language": target}


def _read_subwords(entry: Any, path: Path) -> SubwordModel | None:
    if entry is None:
        return None
    if isinstance(entry, dict):
        _refuse_unknown_keys(entry, ["kind", "model"], f'{path}, "subwords"')
    if not (isinstance(entry, dict) and entry.get("kind") in KINDS and isinstance(entry.get("model"), str)):
        raise InputError(
            f'{path}: "subwords" is {json.dumps(entry)}. Make it null, or '
            '{"kind": "subword_nmt" or "sentencepiece", "model": "the name of a file in this folder"}.'
        )
    model = path.parent / entry["model"]
    if not model.is_file():
        raise InputError(f"{path} names the subword model {model}, which is not there. Copy it there.")
    read = _read_codes if entry["kind"] == "subword_nmt" else _read_sentencepiece
    return SubwordModel(entry["kind"], read(model))


def _read_codes(path: Path) -> bytes:
    # subword-nmt itself ends the process at a bad line, and only when a sentence is first translated.
    lines = read_lines(path)
    for number, line in enumerate(lines or [""], 1):
        if len(line.strip(" ").split(" ")) != 2:
            raise InputError(
                f"{path}, line {number}: expected two pieces with a space between them. "
                "Name the codes file that `subword-nmt learn-bpe` wrote."
            )
    return "".join(line + "\n" for line in lines).encode("utf-8")


def _read_sentencepiece(path: Path) -> bytes:
    with open_binary(path) as stream:
        content = stream.read()
    if not content.startswith(b"\n"):  # the tag of the protocol buffer's first field
        raise InputError(f"{path} is not a SentencePiece model. Name the .model file that spm_train wrote.")
    return content
