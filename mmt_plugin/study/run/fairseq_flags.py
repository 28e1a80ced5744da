"""Run by `checks.ask_fairseq`: reads commands, and prints what fairseq's parser objects to, both as JSON."""

import contextlib
import importlib
import io
import json
import sys

from mmt_plugin.errors import InputError

_TASK = "multimodal_translation"


def complaint(words: list[str]) -> str:
    from fairseq import options

    # --user-dir does not look into a package that is already imported.
    importlib.import_module("mmt_plugin.models")
    if words[0] == "fairseq-train":
        parser, arguments = options.get_training_parser(), words[1:]
    else:
        # The task would be read from the checkpoint, which is not there yet.
        at = words.index("--path")
        parser, arguments = options.get_generation_parser(), [*words[1:at], *words[at + 2 :], "--task", _TASK]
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


def main() -> None:
    for place, words in json.load(sys.stdin).items():
        if found := complaint(words):
            print(json.dumps(f"{words[0]} refuses {place}: {found}. Correct it."))
            return
    print(json.dumps(""))


if __name__ == "__main__":
    main()
