"""What only fairseq can tell a study. It needs torch, so it is asked once a run, in a process of its own."""

import contextlib
import dataclasses
import difflib
import importlib
import io
import subprocess
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mmt_plugin.errors import InputError

TASK = "multimodal_translation"


class Questions(BaseModel):
    """The study's own flags: of training, as (architecture, flags) for each system, and of decoding."""

    user_dir: Path | None
    training: list[tuple[str, list[str]]]
    decoding: list[str]


class ArchitectureFacts(BaseModel):
    """pictures: when it reads features. code: the user's files, if it comes from them.

    widths: those of its embeddings under the study's flags, by "encoder" and "decoder", if it tells them.
    """

    pictures: str = "never"
    widths: dict[str, int] = {}
    code: list[Path] = []
    problem: str = ""
    refused_flags: str = ""


class Answers(BaseModel):
    user_dir_problem: str = ""
    architectures: list[ArchitectureFacts] = []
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
        architectures=[_facts(name, words, folder) for name, words in questions.training],
        refused_decoding=_parse(questions.decoding)[1],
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
    settings, refusal = _parse(words, name)
    return ArchitectureFacts(
        widths={} if refusal else _widths(name, settings),
        pictures="always" if model.translates_with_picture else "training" if model.feature_kind else "never",
        code=sorted(users.values()) if is_users else [],
        refused_flags=refusal,
    )


def _widths(architecture: str, settings: dict[str, Any]) -> dict[str, int]:
    """The parser leaves out the defaults of a model's dataclass, and one of them may follow another."""
    from fairseq.models import ARCH_MODEL_NAME_REGISTRY, MODEL_DATACLASS_REGISTRY
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    config = MODEL_DATACLASS_REGISTRY.get(ARCH_MODEL_NAME_REGISTRY[architecture])
    defaults = {field.name: field.default for field in dataclasses.fields(config)} if config else {}
    sizes = {name: value for name, value in (defaults | settings).items() if name.endswith("_embed_dim")}
    model = OmegaConf.create({"model": sizes}).model
    try:
        widths = {side: OmegaConf.select(model, f"{side}_embed_dim") for side in ("encoder", "decoder")}
    except OmegaConfBaseException:  # it follows some other setting, so the vectors are left as they are
        return {}
    return {side: width for side, width in widths.items() if isinstance(width, int)}


def _modules_in(folder: Path) -> dict[str, Path]:
    """The file of each module that was imported from the user's package."""
    return {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == folder.name and (file := getattr(module, "__file__", None))
    }


def _parse(words: list[str], architecture: str | None = None) -> tuple[dict[str, Any], str]:
    """The settings that fairseq-train makes of these flags, or its objection to them.

    Without an architecture, the flags are fairseq-generate's.
    """
    from fairseq import options

    parser = options.get_training_parser() if architecture else options.get_generation_parser()
    arguments = ["data", "--task", TASK, *(["--arch", architecture] if architecture else []), *words]
    messages = io.StringIO()
    try:
        with contextlib.redirect_stderr(messages):
            return vars(options.parse_args_and_arch(parser, arguments)), ""
    except InputError as error:
        return {}, str(error).rstrip(".")
    except SystemExit as ending:
        said = ending.code if isinstance(ending.code, str) else messages.getvalue()
        reason = said.strip().rpartition("\n")[2].rpartition("error: ")[2].rstrip(".")
        return {}, reason or "a flag is refused"


if __name__ == "__main__":
    print("\n" + answer(Questions.model_validate_json(sys.stdin.read())).model_dump_json())
