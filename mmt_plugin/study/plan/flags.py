"""Keys of a study file that become flags of a command."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ValidateAs,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)

from mmt_plugin.settings import settings_of
from mmt_plugin.study.plan.checksums import Checksums
from mmt_plugin.study.plan.file.yaml_file import Mistake, Section, absolute, listed
from mmt_plugin.study.plan.steps import Input


@dataclass(frozen=True)
class WordList:
    """The value words:FILE, as in --mask-source."""

    path: Path

    def __str__(self) -> str:
        return f"words:{self.path}"


# Paths are input files, True is a switch, and a tuple repeats the flag.
Single = str | Path | WordList | bool
Value = Single | tuple[Single, ...]
# A command's flags, without their dashes.
Flags = dict[str, Value]

# Flags that the study sets itself, and where to change what they stand for.
_OWN = {
    "user-dir": "Move it to the top level of the file.",
    "source-lang": "Use the grid's 'pairs'.",
    "target-lang": "Use the grid's 'pairs'.",
    "image-features": "Use 'features' under 'data', 'tests' or a system.",
    "distributed-world-size": "Each cell takes one GPU: remove it and use --jobs.",
}
_CHECKPOINTS = "A study keeps the best and the last checkpoint in the cell's folder: remove it."
_OWN_TRAINING = _OWN | {
    "arch": "Use the grid's 'architectures', or a system's 'architecture'.",
    "seed": "Use the grid's 'seeds'.",
    **dict.fromkeys(["encoder-embed-path", "decoder-embed-path"], "Use 'vectors'."),
    **dict.fromkeys(["train-subset", "valid-subset"], "Use 'train' and 'valid' under 'data'."),
    **dict.fromkeys(["save-dir", "restore-file", "no-save", "no-last-checkpoints"], _CHECKPOINTS),
    **dict.fromkeys(["keep-last-epochs", "keep-best-checkpoints", "keep-interval-updates"], _CHECKPOINTS),
    **dict.fromkeys(["disable-validation", "checkpoint-suffix"], _CHECKPOINTS),
}
_OWN_DECODING = _OWN | dict.fromkeys(
    ["path", "gen-subset", "results-path", "quiet", "remove-bpe", "post-process"], "Remove it."
)
# They change how a result is reached, and not the result.
_NEUTRAL = {"num-workers", "log-interval", "log-format", "no-progress-bar", "data-buffer-size", "memory"}


def canonical(text: str) -> str:
    """One spelling for each number, so that 4e-4 and 0.0004 are the same setting."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return format(number.normalize(), "f") if number.is_finite() and abs(number.adjusted()) < 30 else text


def open_flags(given: dict[str, str], own: Mapping[str, str]) -> dict[str, str | bool]:
    """Any flags of another program but our `own`. That program judges them later."""
    found: dict[str, str | bool] = {}
    for key, text in given.items():
        name = key.lstrip("-").replace("_", "-")
        if name in own:
            raise Mistake(f"the study sets '{name}' itself. {own[name]}", key)
        if name in found:
            raise Mistake(f"'{name}' is given twice. Remove one.", key)
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            raise Mistake(f"'{key}' is not a flag's name. Write one flag a line, as in 'max-epoch: 6'.", key)
        found[name] = {"true": True, "false": False}.get(text.lower(), text)
    return found


def _guessed(value: str | bool, info: ValidationInfo) -> Single:
    """A value whose type we are not told: it is an input if it names a file."""
    if isinstance(value, bool):
        return value
    if value.startswith("words:"):
        return WordList(absolute(value.removeprefix("words:"), info))
    if re.search(r"[./]", value) and os.path.isfile(absolute(value, info)):
        return absolute(value, info)
    return canonical(value)


def _fairseq_flags(own: Mapping[str, str]) -> Any:
    def read(given: dict[str, str], info: ValidationInfo) -> Flags:
        return {name: _guessed(value, info) for name, value in open_flags(given, own).items()}

    return ValidateAs(Annotated[dict[str, str], AfterValidator(read)], dict)


TrainingFlags = Annotated[Flags, _fairseq_flags(_OWN_TRAINING)]
DecodingFlags = Annotated[Flags, _fairseq_flags(_OWN_DECODING)]


def _checked_text(text: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Value:
    value = check(text)
    if isinstance(value, bool):
        return value
    if isinstance(value, Path):
        return absolute(text, info)
    if isinstance(value, tuple):
        return tuple(_guessed(each, info) for each in value)
    return canonical(text) if isinstance(value, int | float) else text


def flag_of(annotation: Any) -> Any:
    """The type of a key that is checked as a setting with this annotation is, and gives a flag's value."""
    flag = Annotated[annotation, WrapValidator(_checked_text)]
    return Annotated[flag, BeforeValidator(listed)] if get_origin(annotation) is tuple else flag


def keys_of(group: type) -> dict[str, Any]:
    """The types of the keys that a study file has for a group of settings."""
    return {name: flag_of(each.annotation) for name, each in settings_of(group).items() if each.in_study}


def section_of(name: str, keys: Mapping[str, Any]) -> type[Section]:
    """A section in which all keys are optional."""
    fields: dict[str, Any] = {key: (annotation, None) for key, annotation in keys.items()}
    return create_model(name, __base__=Section, **fields)


def given_in(section: Section) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in section if name in section.model_fields_set}


def flags_of(group: type) -> Any:
    """For `Annotated[Flags, ...]`: a section with the keys of a group of settings."""
    return ValidateAs(section_of(f"{group.__name__}Keys", keys_of(group)), given_in)


def _single(flags: Flags) -> Iterator[tuple[str, str, Value]]:
    """Each flag's name, its role in a fingerprint and its value. A repeated flag's roles are numbered."""
    for name, value in flags.items():
        if isinstance(value, tuple):
            yield from ((name, f"{name} {index}", each) for index, each in enumerate(value))
        elif value is not False:
            yield name, name, value


def as_words(flags: Flags) -> list[str]:
    words: list[str] = []
    for name, _, value in _single(flags):
        if value is True:
            words.append(f"--{name}")
        else:
            words += [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]
    return words


def as_settings(flags: Flags) -> dict[str, str | bool]:
    """The flags that belong in a fingerprint, without those that name files."""
    return {
        role: value
        for name, role, value in _single(flags)
        if name not in _NEUTRAL and isinstance(value, str | bool)
    }


def as_inputs(flags: Flags, checksums: Checksums) -> dict[str, Input]:
    paths = {role: value.path if isinstance(value, WordList) else value for _, role, value in _single(flags)}
    return {f"--{role}": checksums.input(path) for role, path in paths.items() if isinstance(path, Path)}
