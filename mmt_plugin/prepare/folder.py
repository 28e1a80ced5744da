"""The output folder, to which files are only ever added.

`prepared.json` holds a checksum of what each part is made from. It is written first, so a later command can
tell an unfinished folder of its own, whose missing files it adds, from any other, which it refuses.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path, read_json, write_json
from mmt_plugin.overwriting import unprotect
from mmt_plugin.text.preprocessing import MANIFEST_NAME


class _Manifest(BaseModel):
    format_version: int = 1
    parts: dict[str, str] = {}


def checksum(values: Iterable[object]) -> str:
    """Of plain values, such as lists of lines."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(value if isinstance(value, bytes) else json.dumps(value).encode())
    return digest.hexdigest()


class OutputFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._claims: dict[str, str] = {}
        self._renewable: set[str] = set()
        self.recorded = self._read()

    def claim(self, part: str, made_from: str, files: Iterable[str] | None = None) -> None:
        """Refuse a part that the folder has from other input. Nothing is written before `begin`.

        part: its name in messages, and its key in prepared.json, so it must never be reworded.
        files: its own, if it may be made anew once they are all deleted.
        """
        self._claims[part] = made_from
        if files is not None:
            present = [name for name in files if self.has(name)]
            if not present:
                self._renewable.add(part)
            elif self.recorded.get(part) != made_from:
                raise InputError(
                    f"{self.path} already holds {part}, made from other input or flags. Give another "
                    f"--output, or delete {', '.join(present)} there to have them made anew."
                )
        self._check(part)

    def begin(self) -> None:
        """Record the claims. Another command may have taken the folder meanwhile."""
        self.recorded = self._read()
        for part in self._claims:
            self._check(part)
        if (parts := self.recorded | self._claims) != self.recorded:
            unprotect(self.path / MANIFEST_NAME)
            write_json(self.path / MANIFEST_NAME, _Manifest(parts=dict(sorted(parts.items()))).model_dump())

    def has(self, *names: str) -> bool:
        return all((self.path / name).exists() for name in names)

    def add(self, name: str, content: bytes) -> None:
        if not self.has(name):
            with atomic_path(self.path / name) as temporary:
                temporary.write_bytes(content)

    def _check(self, part: str) -> None:
        wanted = self._claims[part]
        if part not in self._renewable and (found := self.recorded.get(part, wanted)) != wanted:
            how = f" ({found}, not {wanted})" if found.startswith("-") else ""
            raise InputError(
                f"{self.path} was prepared with other {part}{how}, and is left as it is. "
                "Give another --output."
            )

    def _read(self) -> dict[str, str]:
        if not self.has(MANIFEST_NAME):
            if self.path.exists() and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
                raise InputError(
                    f"{self.path} is in use, and not by `mmt prepare`. Give a new or empty --output."
                )
            return {}
        try:
            manifest = _Manifest.model_validate(read_json(self.path / MANIFEST_NAME))
        except ValidationError:
            manifest = None
        if not manifest or manifest.format_version != 1 or not manifest.parts:
            raise InputError(
                f"{self.path / MANIFEST_NAME} is damaged, or from a later release. Give another --output."
            )
        return manifest.parts
