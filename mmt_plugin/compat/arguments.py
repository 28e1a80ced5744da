"""Lets an architecture or a checkpoint bring its task, and the task its own defaults.

fairseq has no such hook: without `--task` it builds the stock task, and `--optimizer` has no default.
A task takes part by having a `command_line`, a `Defaults`.
"""

import functools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, Protocol

from fairseq import options, utils
from fairseq.tasks import TASK_REGISTRY

from mmt_plugin.compat.checkpoints import task_name_in
from mmt_plugin.errors import InputError


class Defaults(Protocol):
    """`given` holds the flags that the user typed, of those that fairseq knows before it knows the task."""

    not_inherited: tuple[str, ...]  # flags of training that a later program should not take over

    def brought_by(self, architecture: str) -> bool:
        """Whether this `--arch` brings the task."""

    def defaults(self, given: dict[str, Any], program: str) -> dict[str, Any]:
        """Defaults for the program "train", "generate", "interactive" or "validate"."""

    def finish(self, args: Namespace, program: str) -> None:
        """Check and complete the parsed arguments."""


def wrap_parser() -> None:
    original = options.parse_args_and_arch

    @functools.wraps(original)
    def parse_args_and_arch(
        parser: ArgumentParser,
        input_args: list[str] | None = None,
        parse_known: bool = False,
        suppress_defaults: bool = False,
        modify_parser: Callable[[ArgumentParser], None] | None = None,
    ) -> Any:
        program = _program(parser)
        given = _given(parser, input_args) if program else {}
        task = _task(given, program)
        if task is None:
            return original(parser, input_args, parse_known, suppress_defaults, modify_parser)
        command_line: Defaults = TASK_REGISTRY[task].command_line

        if suppress_defaults:  # fairseq-validate puts these flags over those of the checkpoint's training
            parsed = original(parser, input_args, parse_known, True, modify_parser)
            return Namespace(**dict.fromkeys(command_line.not_inherited) | vars(parsed))

        def with_defaults(parser: ArgumentParser) -> None:
            parser.set_defaults(task=task, **command_line.defaults(given, program))
            if modify_parser is not None:
                modify_parser(parser)

        parsed = original(parser, input_args, parse_known, False, with_defaults)
        command_line.finish(parsed[0] if parse_known else parsed, program)
        return parsed

    options.parse_args_and_arch = parse_args_and_arch


def _program(parser: ArgumentParser) -> str:
    flags = parser._option_string_actions
    programs = {
        "--max-epoch": "train",
        "--buffer-size": "interactive",
        "--beam": "generate",
        "--path": "validate",
    }
    return next((program for flag, program in programs.items() if flag in flags), "")


def _given(parser: ArgumentParser, input_args: list[str] | None) -> dict[str, Any]:
    words = sys.argv[1:] if input_args is None else input_args
    args, _ = parser.parse_known_args(words)
    actions = (parser._option_string_actions.get(word.partition("=")[0]) for word in words)
    return {action.dest: getattr(args, action.dest, None) for action in actions if action}


def _task(given: dict[str, Any], program: str) -> str | None:
    """The name of the task whose `command_line` applies, if one does."""
    tasks = {name: task.command_line for name, task in TASK_REGISTRY.items() if hasattr(task, "command_line")}
    if program == "train":
        needed = [name for name, command_line in tasks.items() if command_line.brought_by(given.get("arch"))]
    else:
        suffix = given.get("checkpoint_suffix", "")
        paths = utils.split_paths(given["path"]) if given.get("path") else []
        needed = [task_name_in(path.replace(".pt", f"{suffix}.pt")) for path in paths]
    task = next((name for name in (*needed, given.get("task")) if name in tasks), None)
    if task and given.get("task", task) != task:
        raise InputError(f"This model needs --task {task}, not {given['task']}. Leave --task out to get it.")
    return task
