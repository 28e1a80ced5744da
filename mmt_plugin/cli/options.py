"""Click's options for declared settings, and the other options that several commands share."""

from collections.abc import Callable
from dataclasses import MISSING
from typing import Any, get_args, get_origin

import click

from mmt_plugin.checkpoint.paths import checkpoint_paths
from mmt_plugin.files import require_file, require_folder
from mmt_plugin.settings import OneOf, Setting, settings_of


def existing_file(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    """A callback that reports a wrong path before the command imports torch, which takes seconds."""
    if path not in (None, "-"):
        require_file(str(path))
    return path


def existing_folder(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    """The same for a folder."""
    if path is not None:
        require_folder(path)
    return path


checkpoint = click.option(
    "--checkpoint",
    metavar="FILE",
    required=True,
    multiple=True,
    callback=lambda context, option, paths: checkpoint_paths(paths),
    help="From fairseq-train or `mmt export`. Repeat it for an ensemble.",
)
allow_missing_images = click.option(
    "--allow-missing-images/--no-allow-missing-images",
    default=None,
    help="Accept lines without a picture.  [default: as in training]",
)
device = click.option(
    "--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: cuda if there is one]"
)
user_dir = click.option("--user-dir", metavar="DIR", help="The folder with the code of a model of your own.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")


_OF_RAW_INPUT = (
    click.option(
        "--image-features",
        metavar="FILE",
        callback=existing_file,
        help="A feature file for the lines, in place of pictures.",
    ),
    click.option(
        "--weights", metavar="NAME", help="The backbone's weights, if the checkpoint can't name them."
    ),
    click.option("--pretokenized", is_flag=True, help="The text is tokenised as the training text was."),
    click.option("--tokenizer", type=click.Choice(["moses", "none"]), help="[default: as in training]"),
    click.option("--lowercase/--no-lowercase", default=None, help="[default: as in training]"),
    click.option(
        "--escape/--no-escape",
        default=None,
        help="Escape characters as Moses does.  [default: as in training]",
    ),
    click.option(
        "--preprocessing",
        metavar="DIR",
        callback=existing_folder,
        help="A folder whose preprocessing.json to follow instead.",
    ),
    click.option(
        "--mask-source",
        metavar="MASK",
        help="colors, words:FILE, after:K or none.  [default: as in training]",
    ),
)


def raw_input(command: Any) -> Any:
    """A decorator that adds the options for how a checkpoint reads raw sentences and pictures."""
    for option in reversed(_OF_RAW_INPUT):
        command = option(command)
    return command


def of(group: type, *names: str) -> Callable[[Any], Any]:
    """A decorator that adds the options of a group's settings: those named, or else all."""
    declared = settings_of(group)

    def add_options(command: Any) -> Any:
        for name in reversed(names or list(declared)):
            command = _option(declared[name])(command)
        return command

    return add_options


def _option(setting: Setting) -> Callable[[Any], Any]:
    """Where the default is only described, an option that is left out gives None."""
    details: dict[str, Any] = {"type": click.UNPROCESSED, "metavar": setting.metavar or "N"}
    if setting.annotation is bool:
        details = {"is_flag": True}
    for rule in get_args(setting.annotation):
        if isinstance(rule, OneOf):
            details = {"type": click.Choice(rule.choices, case_sensitive=False)}
    if setting.default is MISSING:
        details["required"] = True
    elif not setting.shown:
        details["default"] = setting.default
    return click.option(
        f"--{setting.key}",
        multiple=get_origin(setting.annotation) is tuple,
        help=setting.help + (f"  [default: {setting.shown}]" if setting.shown else ""),
        callback=lambda context, option, value: None if value is None else setting.check(value),
        **details,
    )
