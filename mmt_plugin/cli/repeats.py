"""Options that are given twice. Click keeps the last value and says nothing."""

import logging
from collections import Counter
from collections.abc import Sequence

import click

from mmt_plugin.errors import InputError

logger = logging.getLogger(__name__)


def check_repeats(command: click.Command, parent: click.Context, args: Sequence[str]) -> None:
    """Refuse a second file or name for an option that takes one, in `command` or its subcommand.

    A setting such as a number or a choice may be given again, which is how a script's caller overrides it.
    """
    context = click.Context(command, parent, resilient_parsing=True)
    values, rest, given = command.make_parser(context).parse_args(list(args))
    for option, times in Counter(given).items():
        if times == 1 or not isinstance(option, click.Option) or option.multiple or option.is_flag:
            continue
        repeat = f"{option.opts[0]} is given {times} times"
        if option.type is click.STRING or isinstance(option.type, click.Path):
            raise InputError(f"{repeat}, but takes one value. Give one, or run the command once for each.")
        logger.warning(f"{repeat}. Only the last value, {values[option.name]}, is used.")
    if isinstance(command, click.Group) and rest and (child := command.get_command(context, rest[0])):
        check_repeats(child, context, rest[1:])
