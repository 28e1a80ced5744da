"""fairseq-interactive reads `--input` as plain UTF-8, and ends a line at a lone carriage return too."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mmt_plugin.files import iter_lines


def read_input_as_other_files() -> None:
    """Make a running fairseq-interactive read a file as `mmt translate` does. Typed lines come as before."""
    program: Any = sys.modules.get("fairseq_cli.interactive")
    if program is None or program.buffered_read.__module__ == __name__:
        return
    read_typed = program.buffered_read

    def buffered_read(input: str, buffer_size: int) -> Iterator[list[str]]:
        if input == "-":
            yield from read_typed(input, buffer_size)
            return
        lines = (line.strip() for line in iter_lines(input))
        while buffer := list(islice(lines, buffer_size)):
            yield buffer

    program.buffered_read = buffered_read
