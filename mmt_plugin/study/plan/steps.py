"""A step is a few commands, the files that they make, and a record of how it went.

Its fingerprint follows its settings, its inputs' content and the fingerprints of the steps that it needs.
It is part of the step's path, so a result is never found under other settings than those that made it.
"""

import hashlib
import json
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.hypotheses import read_hypotheses

FORMAT_VERSION = 1
FINGERPRINT_LENGTH = 12


@dataclass(frozen=True)
class Input:
    """A file of the user's. `sha256` is None while the file does not exist."""

    path: Path
    sha256: str | None


@dataclass(frozen=True)
class Command:
    """A command line as a user would type it."""

    words: tuple[str, ...]
    stdout: Path | None = None

    def __str__(self) -> str:
        return shlex.join(self.words) + (f" > {shlex.quote(str(self.stdout))}" if self.stdout else "")


def command(*words: object, stdout: Path | None = None) -> Command:
    return Command(tuple(map(str, words)), stdout)


@dataclass(frozen=True)
class Identity:
    """All that a step's result depends on. `inputs` and `needs` are keyed by their role."""

    kind: str
    settings: Mapping[str, Any]
    inputs: Mapping[str, Input] = field(default_factory=dict)
    needs: Mapping[str, "Step"] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        # Any change here makes every finished study stale. A test pins it.
        content = {
            "kind": self.kind,
            "settings": dict(self.settings),
            "inputs": {role: file.sha256 or f"absent: {file.path}" for role, file in self.inputs.items()},
            "needs": {role: step.fingerprint for role, step in self.needs.items()},
        }
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:FINGERPRINT_LENGTH]


@dataclass(eq=False)
class Step:
    """`commands` make `outputs`. `stem`.record.json, .log, .lock and .warnings.jsonl are the step's too.

    `sentences` is the number of translations that a decoding step must print.
    """

    name: str
    identity: Identity
    stem: Path
    commands: list[Command]
    outputs: list[Path]
    sentences: int | None = None
    fingerprint: str = field(init=False)

    def __post_init__(self) -> None:
        self.fingerprint = self.identity.fingerprint

    @property
    def folder(self) -> Path:
        return self.stem.parent

    @property
    def record(self) -> Path:
        return Path(f"{self.stem}.record.json")

    @property
    def log(self) -> Path:
        return Path(f"{self.stem}.log")

    @property
    def lock(self) -> Path:
        return Path(f"{self.stem}.lock")

    @property
    def warnings(self) -> Path:
        """Those of all attempts: a resumed training does not repeat the warnings of its start."""
        return Path(f"{self.stem}.warnings.jsonl")

    @property
    def needs(self) -> list["Step"]:
        return list(self.identity.needs.values())

    def with_needs(self) -> list["Step"]:
        """All the steps that lead to this one, each after those that it needs, and then itself."""
        return list(dict.fromkeys([*(step for need in self.needs for step in need.with_needs()), self]))

    def is_done(self) -> bool:
        return (
            read_record(self.record).get("status") == "done"
            and all(path.exists() for path in self.outputs)
            and not self.damage()
        )

    def damage(self) -> str | None:
        """What is wrong with the result that the step printed, as after a full disk or a broken copy."""
        kind = self.identity.kind
        if kind == "decode":
            try:
                read_hypotheses(self.outputs[0], self.sentences)
            except InputError as error:
                return str(error)
        if kind in ("score", "probe") and not read_record(self.outputs[0]):
            return f"{self.outputs[0]} is not whole"
        if kind == "score" and not self.needs[0].is_done():
            return "its translations are not whole"
        return None


def read_record(path: Path) -> dict[str, Any]:
    """A step's record; empty if it has not started. A damaged one counts as none, so the step runs again."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def steps_left(goals: Iterable[Step]) -> list[Step]:
    """What must run to reach the goals, in order. What only finished steps need is left out."""
    left: dict[Step, None] = {}
    seen: set[Step] = set()

    def visit(step: Step) -> None:
        if step not in seen:
            seen.add(step)
            if not step.is_done():
                for need in step.needs:
                    visit(need)
                left[step] = None

    for goal in goals:
        visit(goal)
    return list(left)
