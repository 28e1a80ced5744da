"""A YAML file for pydantic to check, with the line of each value kept for the messages.

Scalars reach pydantic as text: YAML's own guesses turn Norwegian (`no`) into false and leave `4e-4` a string.
"""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError, ValidationInfo, model_validator

from mmt_plugin.errors import InputError
from mmt_plugin.files import open_binary
from mmt_plugin.settings import advice, suggestion

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000  # aliases can make far more than the file's size allows

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value
Item = TypeVar("Item")
Model = TypeVar("Model", bound="Section")


class Mistake(ValueError):
    """For validators: a whole message about `place`, which starts at the value that they check."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


class Section(BaseModel):
    """A mapping with just these keys, in which `-` and `_` are alike."""

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        found = {}
        for key, value in given.items():
            name = key.replace("-", "_")
            if name not in cls.model_fields:
                known = [name.replace("_", "-") for name in cls.model_fields]
                raise Mistake(f"unknown key '{key}'. {suggestion(key, known)}", key)
            if name in found:
                raise Mistake(f"'{key}' is given twice. Remove one.", key)
            found[name] = value
        return found


def listed(value: Any) -> list[Any]:
    """A single value stands for a list of one."""
    return value if isinstance(value, list) else [value]


def absolute(path: Any, info: ValidationInfo) -> Any:
    """A relative path starts at the YAML file's folder."""
    if not isinstance(path, str) or info.context is None:
        return path
    return Path(os.path.abspath(info.context.path.parent.resolve() / os.path.expanduser(path)))


Many = Annotated[list[Item], BeforeValidator(listed)]
FilePath = Annotated[Path, BeforeValidator(absolute)]


class YamlFile:
    """`content` holds dictionaries, lists and text. Messages call the file `title`."""

    def __init__(self, path: Path, title: str) -> None:
        self.path, self._title = path, title
        self._lines: dict[Place, int] = {(): 1}
        self._values = 0
        with open_binary(path) as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB. Is it {title}?")
        try:
            if (root := yaml.compose(text, Loader=yaml.SafeLoader)) is None:
                raise InputError(f"{path} is empty. `mmt study run --help` shows an example.")
            self.content = self._plain(root, (), root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(
                f"{path}, line {line}: not valid YAML ({error.problem}). Use plain spaces, "
                "not tabs or no-break spaces, and put values that hold ': ', '{' or '#' in quotes."
            ) from None
        except yaml.YAMLError:
            raise InputError(f"{path} is not text in UTF-8. Save it as UTF-8.") from None
        except RecursionError:
            raise InputError(f"{path} is nested too deeply. Is it {title}?") from None

    def checked(self, model: type[Model]) -> Model:
        """The content as a model. Its validators get this file as their context."""
        try:
            return model.model_validate(self.content, context=self)
        except ValidationError as errors:
            error = errors.errors()[0]
        place, name = error["loc"], self._name(error["loc"])
        if isinstance(mistake := error.get("ctx", {}).get("error"), Mistake):
            raise self.error(str(mistake), *place, *mistake.place)
        if error["type"] == "missing":
            raise self.error(f"{name} lacks '{place[-1]}'. Add it.", *place)
        value = f"'{error['input']}'" if isinstance(error["input"], str) else "wrong"
        raise self.error(f"{name} is {value}. {advice(error)}", *place)

    def error(self, message: str, *place: str | int) -> InputError:
        return InputError(f"{self.path}, line {self._lines[self._written(place)]}: {message}")

    def _written(self, place: Place) -> Place:
        """A place without the parts that the file leaves out, such as the position in a list of one."""
        found: Place = ()
        for part in _alike(place):
            if (*found, part) in self._lines:
                found += (part,)
        return found

    def _name(self, place: Place) -> str:
        keys = [part for part in self._written(place) if isinstance(part, str)]
        return f"'{keys[-1]}'" if keys else self._title

    def _plain(self, node: yaml.Node, place: Place, start: yaml.Node) -> Any:
        """`start` is where the value's entry begins: at its key, if it has one."""
        self._lines[_alike(place)] = start.start_mark.line + 1
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputError(f"{self.path} holds over {MAX_VALUES:,} values. Is it {self._title}?")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode) and node.value:
            return [self._plain(item, (*place, index), item) for index, item in enumerate(node.value)]
        if node.tag.endswith(":null") or not node.value or node.value.isspace():
            raise self.error(f"{self._name(place)} has no value. Give one or remove the key.", *place)
        if any(character < " " for character in node.value):
            message = f"{self._name(place)} holds a line break or control character. Write it on one line."
            raise self.error(message, *place)
        return node.value.strip()

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag.endswith(":merge"):
                for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(parent, yaml.MappingNode):
                        raise self.error("'<<' takes a mapping, such as *name.", *place)
                    merged = self._plain(parent, place, node) | merged
                continue
            if not isinstance(key, yaml.ScalarNode) or not key.value.isprintable():
                raise self.error(f"{self._name(place)} has a key that is not a name. Correct it.", *place)
            name = key.value.strip()
            plain = self._plain(value, (*place, name), key)
            if name in own:
                raise self.error(f"'{name}' is given twice. Remove one.", *place, name)
            own[name] = plain
        return merged | own


def _alike(place: Place) -> Place:
    return tuple(part.replace("_", "-") if isinstance(part, str) else part for part in place)
