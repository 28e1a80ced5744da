"""A program's warnings as data, for a study that runs it: JSON lines in the file that `VARIABLE` names."""

import functools
import json
import logging
import os
from contextlib import suppress
from pathlib import Path

VARIABLE = "MMT_WARNING_FILE"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps({"message": record.getMessage()})


@functools.cache
def record_warnings() -> None:
    """From now on, add our warnings and fairseq's to the file, if one is named."""
    if path := os.environ.get(VARIABLE):
        handler = logging.FileHandler(path, delay=True)
        handler.setLevel(logging.WARNING)
        handler.setFormatter(_JsonLines())
        # With a handler on the root logger, fairseq-generate would not set up its own log.
        for name in ("mmt_plugin", "fairseq", "fairseq_cli"):
            logging.getLogger(name).addHandler(handler)


def read_warnings(path: Path) -> list[str]:
    """Each warning's first line, once."""
    messages = []
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError):  # a line that a full disk cut short
            messages.append(json.loads(line)["message"].strip().partition("\n")[0])
    return list(dict.fromkeys(messages))
