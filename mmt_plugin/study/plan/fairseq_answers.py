"""What only fairseq can tell a study. It needs torch, so it is asked once a run, in a process of its own."""

import contextlib
import difflib
import importlib
import io
import subprocess
import sys
from pathlib import Path

from pydantic import BaseModel

from mmt_plugin.errors import InputError

TASK = "multimodal_translation"


class Questions(BaseModel):
    """The study's own flags: of training for each architecture, and of decoding."""

    user_dir: Path | None
    training: dict[str, list[str]]
    decoding: list[str]


class ArchitectureFacts(BaseModel):
    """pictures: when it reads features. code: the user's files, if it comes from them."""

    pictures: str = "never"
    code: list[Path] = []
    problem: str = ""
    refused_flags: str = ""


class Answers(BaseModel):
    user_dir_problem: str = ""
    architectures: dict[str, ArchitectureFacts] = {}
    refused_decoding: str = ""


def ask(questions: Questions) -> Answers:
    result = subprocess.run(
        [sys.executable, "-m", __name__], input=questions.model_dump_json(), capture_output=True, text=True
    )
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise InputError(f"fairseq can't be started ({reason}). Try `fairseq-train --help`.")
    return Answers.model_validate_json(result.stdout.splitlines()[-1])


def answer(questions: Questions) -> Answers:
    from mmt_plugin.compat.user_dir import import_user_dir

    folder = questions.user_dir
    try:
        import_user_dir(folder)
    except Exception as error:  # the user's code may raise anything
        return Answers(
            user_dir_problem=str(error) if isinstance(error, InputError) else f"{folder}: {error!r}"
        )
    if folder and "mmt_plugin.models" not in sys.modules:
        return Answers(
            user_dir_problem=f"{folder} does not import mmt_plugin.models, and fairseq takes only one such "
            "folder. Add `import mmt_plugin.models` to its __init__.py."
        )
    importlib.import_module("mmt_plugin.models")
    return Answers(
        architectures={name: _facts(name, words, folder) for name, words in questions.training.items()},
        refused_decoding=_refusal(questions.decoding),
    )


def _facts(name: str, words: list[str], folder: Path | None) -> ArchitectureFacts:
    from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY

    from mmt_plugin.models.interface import interface_of

    if name not in ARCH_MODEL_REGISTRY:
        close = difflib.get_close_matches(name.lower(), ARCH_MODEL_REGISTRY, n=1)
        near = f" Did you mean '{close[0]}'?" if close else ""
        own = (
            f"{folder} does not register it."
            if folder
            else "If it is your own, give its folder in 'user-dir'."
        )
        return ArchitectureFacts(problem=f"unknown architecture '{name}'.{near} {own}")
    try:
        model = interface_of(name)
    except InputError as error:
        return ArchitectureFacts(problem=str(error))
    users = _modules_in(folder) if folder else {}
    parts = ARCH_MODEL_REGISTRY[name], ARCH_CONFIG_REGISTRY[name]
    is_users = any(part.__module__ in users for part in parts)
    return ArchitectureFacts(
        pictures="always" if model.translates_with_picture else "training" if model.feature_kind else "never",
        code=sorted(users.values()) if is_users else [],
        refused_flags=_refusal(words, name),
    )


def _modules_in(folder: Path) -> dict[str, Path]:
    """The file of each module that was imported from the user's package."""
    return {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == folder.name and (file := getattr(module, "__file__", None))
    }


def _refusal(words: list[str], architecture: str | None = None) -> str:
    """What fairseq-train objects to in these flags, or without an architecture fairseq-generate; or ''."""
    from fairseq import options

    if not words:
        return ""
    parser = options.get_training_parser() if architecture else options.get_generation_parser()
    arguments = ["data", "--task", TASK, *(["--arch", architecture] if architecture else []), *words]
    messages = io.StringIO()
    try:
        with contextlib.redirect_stderr(messages):
            options.parse_args_and_arch(parser, arguments)
    except InputError as error:
        return str(error).rstrip(".")
    except SystemExit as ending:
        said = ending.code if isinstance(ending.code, str) else messages.getvalue()
        return said.strip().rpartition("\n")[2].rpartition("error: ")[2].rstrip(".") or "a flag is refused"
    return ""


if __name__ == "__main__":
    print("\n" + answer(Questions.model_validate_json(sys.stdin.read())).model_dump_json())
