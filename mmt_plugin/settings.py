"""A command's settings, each declared once. Its check, its flag and its key in a study file follow from that.

A group is a frozen dataclass on `CommandSettings`, whose annotations pydantic checks. `cli/options.py` makes
the flags, and `study/plan/flags.py` the keys.
"""

import dataclasses
import difflib
import functools
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, TypeAdapter, ValidationError
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from mmt_plugin.errors import InputError

_ADVICE = {
    **dict.fromkeys(["bool_parsing", "bool_type"], "It must be true or false."),
    **dict.fromkeys(["dict_type", "model_type"], "It must hold 'key: value' lines. Check the indentation."),
    **dict.fromkeys(["string_type", "path_type"], "It takes one value. Put one that holds { or [ in quotes."),
}


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence that offers the known word nearest to a misspelt one, or all of them."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(known)}."


def advice(error: ErrorDetails) -> str:
    """What to do about a refused value. Our own validators raise ValueError with that sentence."""
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return _ADVICE.get(error["type"], f"{error['msg']}.")


class Check:
    """A rule to put in `Annotated`. `convert` is pydantic's own conversion to the annotated type."""

    def __call__(self, value: Any, convert: Callable[[Any], Any]) -> Any:
        raise NotImplementedError

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(self.__call__, handler(source))


class OneOf(Check):
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def __call__(self, value: Any, convert: Callable[[Any], Any]) -> str:
        if (word := convert(value)) not in self.choices:
            raise ValueError(suggestion(word, self.choices))
        return word


@dataclass(frozen=True)
class Between(Check):
    """Both limits are allowed. Whole limits ask for a whole number. `none` is a word that stands for None."""

    least: float
    most: float = 2**31 - 1
    none: str | None = None

    def __call__(self, value: Any, convert: Callable[[Any], Any]) -> float | None:
        with suppress(ValidationError):
            number = None if self.none and value == self.none else convert(value)
            if number is None or self.least <= number <= self.most:
                return number
        word = f"'{self.none}' or " if self.none else ""
        if isinstance(self.least, int):
            raise ValueError(f"It must be {word}a whole number from {self.least} to {self.most:,}.")
        raise ValueError(f"It must be {word}a number from {self.least:g} to {self.most:g}.")


Count = Annotated[int, Between(1)]
Positive = Annotated[float, Between(1e-30, 1e30)]


@dataclass(frozen=True)
class Setting:
    """`shown` describes a default that is no plain value. Study files have a key for those `in_study`."""

    name: str
    annotation: Any
    default: Any
    help: str
    metavar: str | None
    shown: str | None
    in_study: bool

    @property
    def key(self) -> str:
        return self.name.replace("_", "-")

    @functools.cached_property
    def adapter(self) -> TypeAdapter:
        return TypeAdapter(self.annotation)

    def check(self, value: Any) -> Any:
        """The value, which may be given as text, in the setting's type. A bad one raises InputError."""
        try:
            return self.adapter.validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"--{self.key} is {first['input']}. {advice(first)}") from None


def setting(
    default: Any, help: str, metavar: str | None = None, shown: str | None = None, in_study: bool = True
) -> Any:
    """A field of a `CommandSettings`. The default is `dataclasses.MISSING` for a required one."""
    described = {"help": help, "metavar": metavar, "shown": shown, "in_study": in_study}
    return dataclasses.field(default=default, metadata=described)


@dataclass(frozen=True)
class CommandSettings:
    """Making one checks its values."""

    def __post_init__(self) -> None:
        group: type = type(self)
        for name, declared in settings_of(group).items():
            object.__setattr__(self, name, declared.check(getattr(self, name)))


@functools.cache
def settings_of(group: type) -> dict[str, Setting]:
    return {
        field.name: Setting(field.name, field.type, field.default, **field.metadata)
        for field in dataclasses.fields(group)
    }
