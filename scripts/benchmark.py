#!/usr/bin/env python
"""Speed and memory, measured as ratios to a baseline in the same run. docs/speed.md has the results."""

from pathlib import Path

import click
from benchmarks import decoding, embeddings, extraction, features, glove, scaling, training


@click.group(invoke_without_command=True, context_settings={"show_default": True})
@click.option("--data", type=click.Path(exists=True, path_type=Path), help=training.DATA_HELP)
@click.pass_context
def main(context: click.Context, data: Path | None) -> None:
    """Without a command, run `train` and `decode`. Use a quiet machine.

    \b
    Example:
      .venv/bin/python scripts/benchmark.py train --data examples/multi30k/work/all/en-de/data-bin
    """
    if context.invoked_subcommand is None:
        context.invoke(training.train, data=data)
        context.invoke(decoding.decode, data=data)
    elif data:
        raise click.UsageError(f"Put --data after {context.invoked_subcommand}.")


for command in (
    training.train,
    decoding.decode,
    scaling.epoch,
    scaling.feature_memory,
    extraction.extract,
    features.import_,
    embeddings.prepare,
    embeddings.debias,
    embeddings.startup,
    glove.glove,
):
    main.add_command(command)

if __name__ == "__main__":
    main()
