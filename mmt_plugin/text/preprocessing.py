"""`DATA/preprocessing.json`: how raw text became the tokens that a model was trained on."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StrictBool, TypeAdapter, ValidationError, with_config

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, open_binary, read_json, read_lines
from mmt_plugin.settings import OneOf, suggestion
from mmt_plugin.text.languages import language_pairs
from mmt_plugin.text.subwords import KINDS, SubwordModel

FILE_NAME = "preprocessing.json"
MANIFEST_NAME = "prepared.json"  # beside it, in a folder that `mmt prepare` wrote
FORMAT_VERSION = 1
TOKENIZERS = ("moses", "none")

Language = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]

# By a key's last word. Any other key is a switch.
_WANTED = {
    "language": 'a language code such as "en"',
    "tokenizer": '"moses" or "none"',
    "subwords": 'null, or {"kind": "subword_nmt" or "sentencepiece", "model": "a file in this folder"}',
}


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Preprocessing:
    """The steps from raw text to tokens, in their order. The defaults are Multi30k's."""

    source_language: Language = "en"
    target_language: Language = "de"
    lowercase: StrictBool = True
    normalize_punctuation: StrictBool = True
    tokenizer: Annotated[str, OneOf(*TOKENIZERS)] = "moses"
    escape: StrictBool = True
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
        stated = _checked(_PreprocessingFile, read_json(path), path, _languages_in(path.parent))
        return cls(**vars(stated) | {"subwords": stated.subwords and stated.subwords.read(path)})

    def files(self) -> dict[str, bytes]:
        """The content of the files that `read` reads, by their names."""
        plain, files = self.to_plain(), {}
        if self.subwords:
            name = "bpe.codes" if self.subwords.kind == "subword_nmt" else "sentencepiece.model"
            plain["subwords"], files[name] = (
                {"kind": self.subwords.kind, "model": name},
                self.subwords.content,
            )
        return files | {FILE_NAME: (json.dumps(plain, indent=2) + "\n").encode()}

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
        steps = _checked(cls, {**plain, "subwords": None}, "The checkpoint's preprocessing", {})
        stored = plain.get("subwords")
        subwords = SubwordModel(stored["kind"], base64.b64decode(stored["content"])) if stored else None
        return replace(steps, subwords=subwords)


@dataclass(frozen=True)
class _SubwordFile:
    kind: Annotated[str, OneOf(*KINDS)]
    model: str

    def read(self, named_in: Path) -> SubwordModel:
        if not (path := named_in.parent / self.model).is_file():
            raise InputError(f"{named_in} names the subword model {path}, which is not there. Copy it there.")
        return SubwordModel(
            self.kind, (_read_codes if self.kind == "subword_nmt" else _read_sentencepiece)(path)
        )


@dataclass(frozen=True)
class _PreprocessingFile(Preprocessing):
    """The file names its subword model, where a checkpoint holds it."""

    subwords: _SubwordFile | None = None  # type: ignore[assignment]


def _checked(form: type, plain: Any, name: PathLike, defaults: dict[str, Any]) -> Any:
    if not isinstance(plain, Mapping):
        raise InputError(f'{name} must be a JSON object, such as {{"format_version": 1, "lowercase": true}}.')
    if plain.get("tokenizer") == "none":
        defaults = defaults | {"normalize_punctuation": False, "escape": False}
    given = {**defaults, **plain}
    if (version := given.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {json.dumps(version)}, and this release reads {FORMAT_VERSION}. "
            "Correct it, or upgrade mmt-plugin."
        )
    try:
        return TypeAdapter(form).validate_python(given)
    except ValidationError as error:
        unknown = [each["loc"] for each in error.errors() if each["type"] == "unexpected_keyword_argument"]
        for *within, key in unknown:
            known = ["kind", "model"] if within else ["format_version", *(each.name for each in fields(form))]
            raise InputError(f'{name}: unknown key "{key}". {suggestion(str(key), known)}') from None
        key = str(error.errors()[0]["loc"][0])
        wanted = _WANTED.get(key.rpartition("_")[2], "true or false, without quotes")
        raise InputError(f'{name}: "{key}" is {json.dumps(given[key])}. Make it {wanted}.') from None


def _languages_in(folder: Path) -> dict[str, str]:
    """The languages of fairseq's `train.en-de.en.idx`, if the folder holds one pair."""
    pairs = language_pairs(folder)
    return dict(zip(("source_language", "target_language"), *pairs, strict=True)) if len(pairs) == 1 else {}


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
