"""A cell's whole plan: its training, and its decoding, scoring and probing on each test set."""

from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.evaluation.meteor.program import MeteorMissing, find_jar, find_java
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.file.grid import Cell
from mmt_plugin.study.plan.file.study_file import Study
from mmt_plugin.study.plan.flags import Flags
from mmt_plugin.study.plan.steps import Identity, Input, Step, command
from mmt_plugin.study.plan.texts import Text
from mmt_plugin.study.plan.training import TrainingPlanner


@dataclass(frozen=True)
class Evaluation:
    """One cell on one test set. `tokenize` is the tokeniser of all its scores."""

    text: Text
    tokenize: str
    decode: Step
    score: Step
    probe: Step | None


@dataclass(frozen=True)
class CellPlan:
    cell: Cell
    training_text: Text
    train: Step
    tests: dict[str, Evaluation]

    @property
    def goals(self) -> list[Step]:
        tests = self.tests.values()
        probes = [test.probe for test in tests if test.probe]
        return [*(step for test in tests for step in (test.decode, test.score)), *probes]

    @property
    def steps(self) -> list[Step]:
        """The goals and all that lead to them, finished or not, each once."""
        return list(dict.fromkeys(step for goal in self.goals for step in goal.with_needs()))


class Planner(TrainingPlanner):
    """No step of training needs one of these, which is why a new test set never retrains."""

    def __init__(self, study: Study, folder: Path, threads: int) -> None:
        super().__init__(study, folder, threads)
        self.scoring = _scoring(study)

    def plan(self, cell: Cell) -> CellPlan:
        train = self._train(cell)
        tests = {name: self._evaluate(cell, train, name) for name in self.study.test_splits}
        return CellPlan(cell, self._text(self.study.train, cell), train, tests)

    def _evaluate(self, cell: Cell, train: Step, name: str) -> Evaluation:
        split, (data, subset) = self.study.test_splits[name], self._test_data(cell, name)
        text, checkpoint, needs = self._text(split, cell), train.outputs[0], {"train": train} | data.needs
        model = self.models[cell.system]
        pictures: Flags = {
            "image-features": self.study.features_of(cell.system, split) or False,
            "allow-missing-images": model.training.get("allow-missing-images", False),
        }

        def step(
            kind: str, words: list[object], options: Flags, needs: dict[str, Step], **inputs: Input
        ) -> Step:
            """It prints its result, which is kept in the cell's folder."""
            inputs |= flags.as_inputs(options, self.checksums) | (data.inputs if "train" in needs else {})
            identity = Identity(kind, flags.as_settings(options), inputs, needs)
            stem = _stem(train.folder, f"{name}.{kind}", identity.fingerprint)
            output = Path(f"{stem}.out" if kind == "decode" else f"{stem}.json")
            commands = [command(*words, *flags.as_words(options), stdout=output)]
            title = f"{kind} {cell.name} on {name}"
            return self._shared(Step(title, identity, stem, commands, [output], text.lines))

        words: list[object] = ["fairseq-generate", data.folder, "--user-dir", self.user_dir]
        words += ["--path", checkpoint, "--gen-subset", subset]
        options = (pictures if model.pictures == "always" else {}) | self.study.decoding
        decode = step("decode", words, options, needs)
        # `mmt score` chooses the same by itself. It is named so that scores made with another are made again.
        chosen: Flags = {} if text.tokenizer == "none" else {"tokenize": text.tokenizer}
        scoring = chosen | self.scoring
        tokenize = str(scoring.get("tokenize", "none"))
        score = step(
            "score",
            ["mmt", "score", decode.outputs[0], "--json", "--reference", text.reference],
            {"language": cell.target} | scoring,
            {"decode": decode},
            reference=text.inputs["reference"],
        )
        if not self.study.cells[cell]:
            return Evaluation(text, tokenize, decode, score, None)
        words = ["mmt", "probe", data.folder, "--checkpoint", checkpoint, "--split", subset, "--json"]
        words += ["--user-dir", self.study.user_dir] if self.study.user_dir else []
        options = (pictures if model.pictures != "never" else {}) | self.study.probing
        plain = [*words, "--reference", f"{text.prefix}.{cell.target}"], options, needs
        if not checkpoint.exists() and (earlier := step("probe", *plain)).is_done():
            # The first release probed without the study's settings. That is no reason to train again.
            return Evaluation(text, tokenize, decode, score, earlier)
        options = _as_in_study(self.study.decoding, scoring) | options
        # The probe can't detokenise as fairseq-generate does, so there it keeps to the target side.
        if (
            text.inputs["reference"].sha256 == text.inputs["target"].sha256
            or "tokenizer" in self.study.decoding
        ):
            probe = step("probe", plain[0], options, needs)
        else:
            words += ["--reference", text.reference]
            probe = step("probe", words, options, needs, reference=text.inputs["reference"])
        return Evaluation(text, tokenize, decode, score, probe)


def _as_in_study(decoding: Flags, scoring: Flags) -> Flags:
    """The flags with which `mmt probe` decodes and scores as the study does."""
    options = {name: scoring[name] for name in ("tokenize", "lowercase", "force") if scoring.get(name)}
    if decoding["beam"] != "1":
        options |= {name: decoding[name] for name in ("beam", "lenpen") if name in decoding}
    if "max-len-b" in decoding and decoding.get("max-len-a", "0") == "0":
        options["max-length"] = decoding["max-len-b"]
    return options


def _stem(folder: Path, label: str, fingerprint: str) -> Path:
    """A step that began under another label, as when its test set was renamed, keeps it."""
    begun = sorted(folder.glob(f"*.{fingerprint}.record.json"))
    return folder / (begun[0].name.removesuffix(".record.json") if begun else f"{label}.{fingerprint}")


def _scoring(study: Study) -> Flags:
    """METEOR's jar is named, so that scores are made again once it is installed."""
    options = dict(study.scoring)
    if subwords := (study.data.preprocessing or {}).get("subwords"):
        options["remove-bpe"] = subwords["kind"]
    named = options.pop("meteor-jar", None)
    if not options.get("no-meteor"):
        try:
            jar = named if isinstance(named, Path) and not named.is_dir() else find_jar(str(named or ""))
            find_java()
            options["meteor-jar"] = jar
        except MeteorMissing:
            pass
    return options
