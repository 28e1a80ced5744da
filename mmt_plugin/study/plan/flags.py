"""Keys of a study file that become flags of a command."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path

from mmt_plugin.embeddings.pretrain.settings import METHODS, parse_memory
from mmt_plugin.study.plan.checksums import Checksums
from mmt_plugin.study.plan.grid import Flags, PrefixedPath, Value
from mmt_plugin.study.plan.steps import Input
from mmt_plugin.study.plan.yaml_nodes import Node

Reader = Callable[[Node], Value]

_WORD_LIST = "words:"  # as in --mask-source words:FILE


def _count(node: Node) -> str:
    return str(node.integer())


def _count_from_zero(node: Node) -> str:
    return str(node.integer(least=0))


def _positive(node: Node) -> str:
    if (node.number() or 0) <= 0:
        raise node.error(f"'{node.name}' must be a number above 0, not '{node.text()}'.")
    return canonical(node.text())


def _share(node: Node) -> str:
    if (share := node.number()) is None or not 0 <= share <= 1:
        raise node.error(f"'{node.name}' must be a number from 0 to 1, not '{node.text()}'.")
    return canonical(node.text())


def _size(node: Node) -> str:
    try:
        parse_memory(node.text())
    except ValueError:
        raise node.error(f"'{node.name}' must be a size such as 512M or 4G, not '{node.text()}'.") from None
    return node.text()


def _tokenizer(node: Node) -> str:
    from sacrebleu.metrics import BLEU

    return node.choice(list(BLEU.TOKENIZERS))


def _mask(node: Node) -> str | PrefixedPath:
    if node.text().startswith(_WORD_LIST):
        return PrefixedPath(_WORD_LIST, node.path(after=_WORD_LIST))
    if not re.fullmatch(r"colou?rs|none|after:[0-9]{1,9}", node.text()):
        raise node.error(f"'{node.text()}' is not a way to mask. Use colors, words:FILE, after:K or none.")
    return node.text()


def _one_of(*known: str) -> Reader:
    return lambda node: node.choice(known)


PRETRAINING: dict[str, Reader] = {
    "method": _one_of(*METHODS),
    "tokenize": Node.switch,
    "dim": _count,
    "window": _count,
    "min-count": _count,
    "epochs": _count,
    "seed": _count_from_zero,
    "learning-rate": _positive,
    "negatives": _count,
    "x-max": _positive,
    "buckets": _count,
    "memory": _size,
}
PREPARING: dict[str, Reader] = {
    "case": _one_of("auto", "exact", "first"),
    "min-coverage": _share,
    "oov": _one_of("mean", "subword"),
    "member": Node.text,
    "format": _one_of("auto", "text", "binary", "fasttext", "gensim"),
    "components": _count,
    "neighbors": _count,
}
SCORING: dict[str, Reader] = {
    "tokenize": _tokenizer,
    "lowercase": Node.switch,
    "force": Node.switch,
    "meteor-jar": Node.path,
    "no-meteor": Node.switch,
}
PROBING: dict[str, Reader] = {
    "mask-source": lambda node: tuple(map(_mask, node.items())),
    "shuffles": _count,
    "trials": _count,
    "seed": _count_from_zero,
    "beam": _count,
    "max-length": _count,
    "meteor": Node.switch,
}

# Flags that the study sets itself, and where to change what they stand for.
_OWN = {
    "user-dir": "Remove it.",
    "source-lang": "Use the grid's 'pairs'.",
    "target-lang": "Use the grid's 'pairs'.",
    "image-features": "Use 'features' under 'data' or 'tests'.",
    "distributed-world-size": "Each cell takes one GPU: remove it and use --jobs.",
}
_CHECKPOINTS = "A study keeps the best and the last checkpoint in the cell's folder: remove it."
OWN_TRAINING = _OWN | {
    "arch": "Use the grid's 'architectures'.",
    "seed": "Use the grid's 'seeds'.",
    **dict.fromkeys(["encoder-embed-path", "decoder-embed-path"], "Use 'vectors'."),
    **dict.fromkeys(["train-subset", "valid-subset"], "Use 'train' and 'valid' under 'data'."),
    **dict.fromkeys(["save-dir", "restore-file", "no-save", "no-last-checkpoints"], _CHECKPOINTS),
    **dict.fromkeys(["keep-last-epochs", "keep-best-checkpoints", "keep-interval-updates"], _CHECKPOINTS),
    **dict.fromkeys(["disable-validation", "checkpoint-suffix"], _CHECKPOINTS),
}
OWN_DECODING = _OWN | dict.fromkeys(
    ["path", "gen-subset", "results-path", "quiet", "remove-bpe", "post-process"], "Remove it."
)
_OWN_SBATCH = (
    "job-name",
    "dependency",
    "array",
    "nodes",
    "ntasks",
    "ntasks-per-node",
    "output",
    "error",
    "signal",
)

# They change how a result is reached, and not the result.
_NEUTRAL = {"num-workers", "log-interval", "log-format", "no-progress-bar", "data-buffer-size", "memory"}


def canonical(text: str) -> str:
    """One spelling for each number, so that 4e-4 and 0.0004 are the same setting."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return format(number.normalize(), "f") if number.is_finite() and abs(number.adjusted()) < 30 else text


def open_flags(section: Node | None, own: Mapping[str, str]) -> Flags:
    """Any flags of a fairseq program but our `own`. fairseq's parser judges them later."""
    found: Flags = {}
    for key, value in section.entries() if section else []:
        name = key.text().lstrip("-").replace("_", "-")
        if name in own:
            raise key.error(f"the study sets '{name}' itself. {own[name]}")
        if name in found:
            raise key.error(f"'{name}' is given twice. Remove one.")
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            raise key.error(
                f"'{key.text()}' is not a flag's name. Write one flag a line, as in 'max-epoch: 6'."
            )
        found[name] = _any_value(value)
    return found


def _any_value(node: Node) -> Value:
    text = node.text()
    if text.lower() in ("true", "false"):
        return node.switch()
    if text.startswith(_WORD_LIST):
        return _mask(node)
    if re.search(r"[./]", text) and os.path.isfile(node.path()):
        return node.path()
    return canonical(text)


def sbatch_options(section: Node | None) -> Flags:
    """Any options of sbatch but those that the study sets. Slurm judges them at the first job."""
    found: Flags = {}
    for key, value in section.entries() if section else []:
        name = key.text().lstrip("-").replace("_", "-")
        if name in _OWN_SBATCH:
            raise key.error(f"the study sets '{name}' itself. Remove it.")
        if name == "cpus-per-task":
            value.integer()
        found[name] = value.switch() if value.text().lower() in ("true", "false") else value.text()
        if name == "time":
            found[name] = str(_minutes(value))
    return found


def _minutes(node: Node) -> int:
    """Slurm's M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. submitit tells a timeout by the minutes."""
    match = re.fullmatch(r"(?:([0-9]{1,4})-)?([0-9]{1,7}(?::[0-9]{1,2}){0,2})", node.text())
    if not match:
        raise node.error(f"'{node.text()}' is not a time limit. Write minutes, 12:00:00 or 2-00:00:00.")
    parts = [int(part) for part in match[2].split(":")]
    starts_with_hours = match[1] is not None or len(parts) == 3
    hours, minutes, seconds = [*([] if starts_with_hours else [0]), *parts, 0, 0][:3]
    total = (int(match[1] or 0) * 24 + hours) * 60 + minutes + (seconds > 0)
    if total < 2:
        raise node.error("'time' must be 2 minutes or more: a job is requeued 90 seconds before its limit.")
    return total


def listed_flags(section: Node | None, readers: Mapping[str, Reader]) -> Flags:
    given = section.fields(optional=readers) if section else {}
    return {name: readers[name](node) for name, node in given.items()}


def for_language(
    given: Mapping[str, Node], readers: Mapping[str, Reader], language: str, languages: Collection[str]
) -> Flags:
    """One language's flags, where each is one value for all languages or a mapping from some of them."""
    found: Flags = {}
    for name, node in given.items():
        if name in readers:
            value = node.fields(optional=languages).get(language) if node.is_mapping else node
            if value is not None:
                found[name] = readers[name](Node(value.file, name, value.raw))
    return found


def _single(flags: Flags) -> Iterator[tuple[str, str, Value]]:
    """Each flag's name, its role in a fingerprint and its value. A repeated flag's roles are numbered."""
    for name, value in flags.items():
        if isinstance(value, tuple):
            yield from ((name, f"{name} {index}", each) for index, each in enumerate(value))
        elif value is not False:
            yield name, name, value


def as_words(flags: Flags) -> list[str]:
    words: list[str] = []
    for name, _, value in _single(flags):
        if value is True:
            words.append(f"--{name}")
        else:
            words += [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]
    return words


def as_settings(flags: Flags) -> dict[str, str | bool]:
    """The flags that belong in a fingerprint, without those that name files."""
    return {
        role: value
        for name, role, value in _single(flags)
        if name not in _NEUTRAL and isinstance(value, str | bool)
    }


def as_inputs(flags: Flags, checksums: Checksums) -> dict[str, Input]:
    paths = {
        role: value.path if isinstance(value, PrefixedPath) else value for _, role, value in _single(flags)
    }
    return {f"--{role}": checksums.input(path) for role, path in paths.items() if isinstance(path, Path)}
