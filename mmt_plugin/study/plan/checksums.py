"""Checksums of a study's inputs. Those of large files are remembered for as long as the file is untouched."""

import logging
import os
from pathlib import Path

from mmt_plugin.files import sha256_of, write_json
from mmt_plugin.study.plan.steps import FORMAT_VERSION, Input, read_record

logger = logging.getLogger(__name__)

REMEMBER_FROM_BYTES = 32 << 20


def file_state(path: Path) -> list[int]:
    """Changes whenever the file does: unlike the time of modification, ctime can't be set back."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


class Checksums:
    """The checksums known to a study folder."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "checksums.json"
        self._large = read_record(self._file).get("files", {})
        self._inputs: dict[Path, Input] = {}

    def input(self, path: Path) -> Input:
        if path not in self._inputs:
            self._inputs[path] = Input(path, self._checksum(path) if path.is_file() else None)
        return self._inputs[path]

    def _checksum(self, path: Path) -> str:
        state, key = file_state(path), os.path.realpath(path)
        if state[0] < REMEMBER_FROM_BYTES:
            return sha256_of(path)
        if self._large.get(key, {}).get("state") != state:
            logger.info("Computing the checksum of %s (%d MB)", path, state[0] >> 20)
            self._large[key] = {"state": state, "sha256": sha256_of(path)}
        return self._large[key]["sha256"]

    def save(self) -> None:
        if self._large:
            write_json(self._file, {"format_version": FORMAT_VERSION, "files": self._large})
