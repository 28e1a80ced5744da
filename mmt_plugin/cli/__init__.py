"""The `mmt` command. Each subcommand's module is imported only when it is run."""

import importlib
import logging
import signal
import threading
from typing import Any

import click

from mmt_plugin import __version__
from mmt_plugin.cli.repeats import check_repeats
from mmt_plugin.errors import InputError
from mmt_plugin.overwriting import guard_inputs
from mmt_plugin.warning_file import record_warnings

# name: (module in this package, its Click command, the line in `mmt --help`)
COMMANDS = {
    "prepare": ("prepare", "prepare", "Make a data folder from raw text and pictures."),
    "embeddings": ("embeddings", "embeddings", "Prepare, train and inspect word vectors."),
    "features": ("features", "features", "Extract, import and describe image features."),
    "score": ("score", "score", "BLEU, chrF, METEOR, TER, rare words and significance."),
    "install-meteor": ("score", "install_meteor", "Fetch the official METEOR 1.5."),
    "probe": ("probe", "probe", "Find out whether a model uses the picture."),
    "contrast": ("contrast", "contrast", "Choose between two translations by the picture, as in CoMMuTE."),
    "translate": ("translate", "translate", "Translate a sentence or a file, with attention plots."),
    "export": ("export", "export", "Write a small checkpoint to share."),
    "study": ("study", "study", "Run a grid of experiments and report on it."),
}


class _Refusal(click.ClickException):
    exit_code = 2


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + record.getMessage(), err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute, _ = COMMANDS[cmd_name]
        return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            check_repeats(command, ctx, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, _, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        record_warnings()
        logger = logging.getLogger("mmt_plugin")
        handler, level, propagate = _StandardError(), logger.level, logger.propagate
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
        # A scheduler's SIGTERM then clears up as Ctrl-C does.
        in_main_thread = threading.current_thread() is threading.main_thread()
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if in_main_thread else None
        try:
            with guard_inputs():
                return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _Refusal(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)
        finally:
            if previous is not None:
                signal.signal(signal.SIGTERM, previous)
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="mmt")
def main() -> None:
    """Everything around multimodal translation with fairseq.

    \b
    Example:
      mmt prepare -s en -t de --train train.tsv --valid valid.tsv --images pictures/ --output data-bin
    """
