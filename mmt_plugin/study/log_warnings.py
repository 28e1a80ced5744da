"""The warnings in steps' logs, which would otherwise be read only when a step fails."""

import re
from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.study.plan.steps import Step

# As `mmt`, fairseq's log format and Python's default one write them. Python's `warnings` are not for users.
_WARNING = re.compile(r"(?:Warning: |[\d-]+ [\d:]+ \| WARNING \| [\w.]+ \| |WARNING:[\w.]+:)(.+)")


@dataclass(frozen=True)
class StepWarning:
    """`message` is the warning's first line. `log` holds all of it."""

    step: str
    message: str
    log: Path


def warnings_of(step: Step) -> list[StepWarning]:
    """Each warning once, from all attempts: a resumed training does not repeat those of its start."""
    logs = [step.log]
    # fairseq-generate logs among its translations.
    logs += [part.stdout for part in step.commands if part.stdout and part.words[0] == "fairseq-generate"]
    found: dict[str, StepWarning] = {}
    for log in filter(Path.is_file, logs):
        with open(log, encoding="utf-8", errors="replace", newline="\n") as lines:
            for match in filter(None, map(_WARNING.match, lines)):
                message = match[1].strip()
                found.setdefault(message, StepWarning(step.name, message, log))
    return list(found.values())
