"""Reading what a study folder holds so far. It writes nothing, so a runner may be at work there."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.comparison import Scorer
from mmt_plugin.evaluation.hypotheses import read_hypotheses, remove_subword_marks
from mmt_plugin.evaluation.metrics import METRIC_TITLES
from mmt_plugin.files import iter_lines
from mmt_plugin.study.manifest import FILE_NAME, read_manifest
from mmt_plugin.study.plan.steps import read_record
from mmt_plugin.study.run.execution import is_locked

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    """A cell's translations of one test set, with the scores and signatures that `mmt score` gave them."""

    translations: list[str]
    scores: dict[str, float]
    signatures: dict[str, str]


@dataclass(frozen=True)
class Run:
    """One cell. `state` is finished, running, failed, interrupted or waiting; `note` explains a failure.

    `history` holds its validations so far, of which `metric` picks the checkpoint that is decoded.
    `tests` and `probes` hold the test sets that are done.
    """

    name: str
    pair: str
    architecture: str
    embedding: str
    seed: int
    folder: str
    state: str
    note: str
    history: list[dict[str, float]]
    tests: dict[str, Scored]
    probes: dict[str, dict[str, Any]]
    metric: str = "bleu"

    def best_validation(self, metric: str) -> dict[str, float] | None:
        """The one with the highest BLEU or the lowest loss. Of equals, fairseq keeps the last."""
        scored = [row for row in reversed(self.history) if row.get(metric) is not None]
        return (max if metric == "bleu" else min)(scored, key=lambda row: row[metric], default=None)


@dataclass(frozen=True)
class TestSet:
    """One test set of one language pair. `training_target` is the text that word frequencies come from."""

    __test__ = False  # pytest goes by the name

    name: str
    pair: str
    sources: list[str]
    references: list[str]
    training_target: Path
    remove_bpe: str | None
    scorer: Scorer


@dataclass(frozen=True)
class Results:
    name: str
    tests: list[TestSet]
    runs: list[Run]


def read_results(folder: Path) -> Results:
    manifest = read_manifest(folder)
    try:
        tests: dict[tuple[str, str], TestSet] = {}
        for name in manifest["tests"]:
            for cell in manifest["cells"]:
                if (name, cell["pair"]) not in tests:
                    tests[name, cell["pair"]] = _test_set(folder, cell, name, manifest["scoring"])
        runs = [_run(folder, cell, tests) for cell in manifest["cells"]]
        return Results(manifest["name"], list(tests.values()), runs)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(
            f"{folder / FILE_NAME} is damaged ({error!r}). `mmt study run` writes it anew."
        ) from None


def _test_set(folder: Path, cell: dict[str, Any], name: str, scoring: dict[str, Any]) -> TestSet:
    """`scoring` holds the flags that `mmt score` was given."""
    files, remove_bpe = cell["tests"][name], scoring.get("remove-bpe")
    sources, references = (_lines(folder / files[role]) for role in ("source", "reference"))
    references = remove_subword_marks(references, remove_bpe and "auto")
    tokenize = files.get("tokenize", scoring.get("tokenize", "none"))
    scorer = Scorer([references], tokenize, scoring.get("lowercase", False))
    return TestSet(
        name, cell["pair"], sources, references, folder / cell["training_target"], remove_bpe, scorer
    )


def _lines(path: Path) -> list[str]:
    return list(iter_lines(path)) if path.exists() else []


def _run(folder: Path, cell: dict[str, Any], tests: dict[tuple[str, str], TestSet]) -> Run:
    def is_done(step: dict[str, str]) -> bool:
        return (
            read_record(folder / step["record"]).get("status") == "done"
            and (folder / step["output"]).exists()
        )

    scored, probes, whole, damage = {}, {}, True, ""
    for name, steps in cell["tests"].items():
        if is_done(steps["decode"]) and is_done(steps["score"]):
            try:
                scored[name] = _scored(folder, steps, tests[name, cell["pair"]])
            except InputError as error:
                damage = str(error)
                logger.warning("%s is left out: %s", cell["name"], damage)
        if steps["probe"] and is_done(steps["probe"]):
            probes[name] = read_record(folder / steps["probe"]["output"])
        whole = whole and name in scored and (name in probes or not steps["probe"])
    state, note = ("finished", "") if whole else ("failed", damage) if damage else _state(folder, cell)
    training = read_record(folder / cell["folder"] / "history.json")
    history, metric = training.get("validations", []), training.get("metric", "bleu")
    labels = {key: cell[key] for key in ("name", "pair", "architecture", "embedding", "seed", "folder")}
    return Run(**labels, state=state, note=note, history=history, tests=scored, probes=probes, metric=metric)


def _scored(folder: Path, steps: dict[str, Any], test: TestSet) -> Scored:
    if not test.references:
        raise InputError(f"{folder / steps['reference']} is gone. `mmt study run` puts it back.")
    output = folder / steps["score"]["output"]
    printed = read_record(output)
    if not printed.get("systems"):
        raise InputError(f"{output} is damaged. `mmt study run` makes it again.")
    system = printed["systems"][0]
    scores = {metric: system[metric] for metric in METRIC_TITLES if system.get(metric) is not None}
    try:
        translations = read_hypotheses(
            folder / steps["decode"]["output"], len(test.references), test.remove_bpe
        )
    except InputError:
        raise InputError(
            f"{folder / steps['decode']['output']} is damaged. `mmt study run` makes it again."
        ) from None
    return Scored(translations, scores, {metric: printed["signatures"][metric] for metric in scores})


def _state(folder: Path, cell: dict[str, Any]) -> tuple[str, str]:
    records = {stem: read_record(folder / f"{stem}.record.json") for stem in cell["steps"]}
    if any(is_locked(folder / f"{stem}.lock") for stem in records if stem.startswith(cell["folder"])):
        return "running", ""
    for stem, record in records.items():
        if record.get("status") == "failed":
            return "failed", f"{record['step']}: {record['reason'].rstrip('.')}. See {stem}.log"
    begun = any(record for stem, record in records.items() if stem.startswith(cell["folder"]))
    return "interrupted" if begun else "waiting", ""
