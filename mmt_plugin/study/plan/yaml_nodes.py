"""YAML whose every value knows its line, so that a mistake can be pointed at.

Scalars stay text until the reader asks for a type: YAML's own guesses turn Norwegian (`no`) into false and
leave `4e-4` a string.
"""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from mmt_plugin.errors import InputError
from mmt_plugin.files import open_binary
from mmt_plugin.settings import suggestion

MAX_BYTES = 1 << 20
_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Node:
    """One value of a YAML file, under the key `name`."""

    file: Path
    name: str
    raw: yaml.Node

    def error(self, message: str) -> InputError:
        return InputError(f"{self.file}, line {self.raw.start_mark.line + 1}: {message}")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

    def entries(self) -> list[tuple["Node", "Node"]]:
        """A mapping's keys and values, with `<<` merges applied."""
        return list(self._entries(depth=0).values())

    def _entries(self, depth: int) -> dict[str, tuple["Node", "Node"]]:
        if not self.is_mapping:
            raise self.error(f"'{self.name}' must hold 'key: value' lines. Check the indentation.")
        if depth > 5:
            raise self.error("'<<' is nested too deeply. Write the keys out.")
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for raw_key, raw_value in self.raw.value:
            key = Node(self.file, self.name, raw_key)
            if raw_key.tag == _MERGE:
                for parent in Node(self.file, "<<", raw_value).items():
                    merged = parent._entries(depth + 1) | merged
            elif key.text() in own:
                raise key.error(f"'{key.text()}' is given twice. Remove one.")
            else:
                own[key.text()] = key, Node(self.file, key.text(), raw_value)
        return merged | own

    def fields(self, required: Collection[str] = (), optional: Collection[str] = ()) -> dict[str, "Node"]:
        """A mapping with just these keys, in which `_` and `-` are alike."""
        known = {name.replace("_", "-"): name for name in (*required, *optional)}
        found: dict[str, Node] = {}
        for key, value in self.entries():
            name = known.get(key.text().replace("_", "-"))
            if name is None:
                hint = suggestion(key.text(), known.values())
                raise key.error(f"unknown key '{key.text()}' in {self.name}. {hint}")
            if name in found:
                raise key.error(f"'{name}' is given twice. Remove one.")
            found[name] = value
        for name in required:
            if name not in found:
                raise self.error(f"{self.name} lacks '{name}'. Add it.")
        return found

    def items(self) -> list["Node"]:
        """A list's values. A single value counts as a list of one."""
        if not isinstance(self.raw, yaml.SequenceNode):
            return [self]
        if not self.raw.value:
            raise self.error(f"'{self.name}' is an empty list. Give at least one value.")
        return [Node(self.file, self.name, raw) for raw in self.raw.value]

    def text(self) -> str:
        if not isinstance(self.raw, yaml.ScalarNode):
            raise self.error(
                f"'{self.name}' takes one value. Put a value that starts with {{ or [ in quotes."
            )
        if self.raw.tag == _NULL or not self.raw.value.strip():
            raise self.error(f"'{self.name}' has no value. Give one or remove the key.")
        if any(character < " " for character in self.raw.value):
            raise self.error(f"'{self.name}' holds a line break or control character. Write it on one line.")
        return self.raw.value.strip()

    def choice(self, known: Collection[str]) -> str:
        if self.text() not in known:
            raise self.error(
                f"unknown value '{self.text()}' for '{self.name}'. {suggestion(self.text(), known)}"
            )
        return self.text()

    def integer(self, least: int = 1, most: int = 2**31 - 1) -> int:
        try:
            if least <= (value := int(self.text())) <= most:
                return value
        except ValueError:
            pass
        raise self.error(f"'{self.name}' must be a whole number from {least} to {most}, not '{self.text()}'.")

    def number(self) -> float | None:
        """The value if it is a finite number."""
        try:
            value = float(self.text())
        except ValueError:
            return None
        return value if math.isfinite(value) else None

    def switch(self) -> bool:
        if self.text().lower() not in _SWITCHES:
            raise self.error(f"'{self.name}' must be true or false, not '{self.text()}'.")
        return _SWITCHES[self.text().lower()]

    def path(self, after: str = "") -> Path:
        """An absolute path. A relative one starts at the YAML file's folder."""
        given = os.path.expanduser(self.text().removeprefix(after))
        return Path(os.path.abspath(self.file.parent.resolve() / given))


def read_yaml(path: Path, name: str) -> Node:
    """The top of a YAML file, which messages call `name`."""
    with open_binary(path) as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MB. Is it {name}?")
    try:
        raw = yaml.compose(content, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: not valid YAML ({error.problem}). Use plain spaces, "
            "not tabs or no-break spaces, and put values that hold ': ', '{' or '#' in quotes."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not text in UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Is it {name}?") from None
    if raw is None:
        raise InputError(f"{path} is empty. `mmt study run --help` shows an example.")
    return Node(path, name, raw)
