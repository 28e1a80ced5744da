"""Reading what a study folder holds so far. It writes nothing, so a runner may be at work there."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.comparison import Scorer
from mmt_plugin.evaluation.hypotheses import read_hypotheses, remove_subword_marks
from mmt_plugin.evaluation.metrics import METRIC_TITLES
from mmt_plugin.files import iter_lines
from mmt_plugin.study.manifest import Manifest, read_manifests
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
class System:
    """What a row of a table stands for. `name` is the user's, or else the architecture's.

    `is_alone` says that the study has it with no other embeddings. `title` tells it from all the others.
    """

    name: str
    architecture: str
    embedding: str
    is_alone: bool
    title: str


@dataclass(frozen=True)
class Run:
    """One cell. `state` is finished, running, failed, interrupted or waiting; `note` explains a failure.

    `history` holds its validations so far, of which `metric` picks the checkpoint that is decoded.
    `tests` and `probes` hold the test sets that are done.
    """

    name: str
    study: str
    pair: str
    system: System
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

    @property
    def validation_bleu(self) -> float | None:
        """That of the checkpoint that is decoded, if validation computed BLEU."""
        return (self.best_validation(self.metric) or {}).get("bleu")


@dataclass(frozen=True)
class TestSet:
    """One test set of one language pair. `training_target` is the text that word frequencies come from."""

    __test__ = False  # pytest goes by the name

    name: str
    study: str
    pair: str
    sources: list[str]
    references: list[str]
    training_target: Path
    remove_bpe: str | None
    scorer: Scorer


@dataclass(frozen=True)
class Results:
    """All the `studies` that ran in a folder. `left_out` counts the trained cells that none of them names."""

    studies: list[str]
    tests: list[TestSet]
    runs: list[Run]
    left_out: int = 0

    @property
    def name(self) -> str:
        return "; ".join(self.studies)

    def heading(self, study: str, *parts: str) -> str:
        """It names the study only where there are several."""
        return ", ".join(filter(None, [study if len(self.studies) > 1 else "", *parts]))


def read_results(folder: Path) -> Results:
    studies: list[str] = []
    tests: list[TestSet] = []
    runs: list[Run] = []
    for path, manifest in read_manifests(folder).items():
        try:
            name = manifest["name"]
            studies.append(f"{name} ({manifest.get('file', path.name)})" if name in studies else name)
            its_tests, its_runs = _read_study(folder, studies[-1], manifest)
        except (KeyError, TypeError, IndexError) as error:
            raise InputError(f"{path} is damaged ({error!r}). `mmt study run` writes it anew.") from None
        tests += its_tests
        runs += its_runs
    records = folder.glob("cells/*/train.record.json")
    trained = {record.parent for record in records if read_record(record).get("status") == "done"}
    return Results(studies, tests, runs, len(trained - {folder / run.folder for run in runs}))


def _read_study(folder: Path, study: str, manifest: Manifest) -> tuple[list[TestSet], list[Run]]:
    cells = manifest["cells"]
    tests: dict[tuple[str, str], TestSet] = {}
    for name in manifest["tests"]:
        for cell in cells:
            if (name, cell["pair"]) not in tests:
                tests[name, cell["pair"]] = _test_set(folder, study, cell, name, manifest["scoring"])
    keys = [(cell.get("system") or cell["architecture"], cell["embedding"]) for cell in cells]
    embeddings = Counter(name for name, _ in set(keys))
    runs = []
    for cell, (name, embedding) in zip(cells, keys, strict=True):
        is_alone = embeddings[name] == 1
        title = name if is_alone and cell.get("system") else f"{name} {embedding}"
        system = System(name, cell["architecture"], embedding, is_alone, title)
        runs.append(_run(folder, study, system, cell, tests))
    return list(tests.values()), runs


def _test_set(folder: Path, study: str, cell: dict[str, Any], name: str, scoring: dict[str, Any]) -> TestSet:
    """`scoring` holds the flags that `mmt score` was given."""
    files, remove_bpe = cell["tests"][name], scoring.get("remove-bpe")
    sources, references = (_lines(folder / files[role]) for role in ("source", "reference"))
    references = remove_subword_marks(references, remove_bpe and "auto")
    tokenize = files.get("tokenize", scoring.get("tokenize", "none"))
    scorer = Scorer([references], tokenize, scoring.get("lowercase", False))
    return TestSet(
        name, study, cell["pair"], sources, references, folder / cell["training_target"], remove_bpe, scorer
    )


def _lines(path: Path) -> list[str]:
    return list(iter_lines(path)) if path.exists() else []


def _run(
    folder: Path, study: str, system: System, cell: dict[str, Any], tests: dict[tuple[str, str], TestSet]
) -> Run:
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
    labels = {key: cell[key] for key in ("name", "pair", "seed", "folder")}
    labels.update(study=study, system=system)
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
