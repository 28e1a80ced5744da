"""Click's options for declared settings, and the other options that several commands share."""

from collections.abc import Callable
from dataclasses import MISSING
from typing import Any, get_args, get_origin

import click

from mmt_plugin.settings import OneOf, Setting, settings_of

checkpoint = click.option(
    "--checkpoint", metavar="FILE", required=True, help="From fairseq-train or `mmt export`."
)
device = click.option(
    "--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: cuda if there is one]"
)
user_dir = click.option("--user-dir", metavar="DIR", help="The folder with the code of a model of your own.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")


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
