"""The steps, and so the commands, that lead to a cell's checkpoint."""

import json
from pathlib import Path

from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.checksums import Checksums
from mmt_plugin.study.plan.fairseq_answers import TASK
from mmt_plugin.study.plan.flags import Flags
from mmt_plugin.study.plan.grid import RANDOM, Cell
from mmt_plugin.study.plan.models import read_architectures
from mmt_plugin.study.plan.sections import Split, VectorSource
from mmt_plugin.study.plan.steps import Identity, Input, Step, command, read_record
from mmt_plugin.study.plan.study_file import Study
from mmt_plugin.study.plan.texts import Text, plan_text

PLUGIN = Path(__file__).parents[2]


class TrainingPlanner:
    """Makes each distinct step once, however many cells share it. It reads inputs and writes nothing."""

    def __init__(self, study: Study, folder: Path, threads: int) -> None:
        self.study = study
        self.architectures = read_architectures(study)
        self.user_dir = study.user_dir or PLUGIN
        self.folder = folder
        self.threads = threads
        self.checksums = Checksums(folder)
        self.texts: dict[tuple[Split, str], Text] = {}
        self._steps: dict[str, Step] = {}
        self._existing = {path.suffix[1:]: path for path in sorted(folder.glob("*/*.*")) if path.is_dir()}
        self._began_with_exact_case = any(
            map(_ignored_case_advice, folder.glob("embeddings/*/coverage.json"))
        )

    def _text(self, split: Split, cell: Cell) -> Text:
        if (split, cell.pair) not in self.texts:
            self.texts[split, cell.pair] = plan_text(
                split, cell.source, cell.target, self.checksums, self.folder
            )
        return self.texts[split, cell.pair]

    def _folder(self, group: str, label: str, identity: Identity) -> Path:
        """The fingerprint alone decides: a folder that was made under another label is used as it is."""
        fingerprint = identity.fingerprint
        return self._existing.setdefault(fingerprint, self.folder / group / f"{label}.{fingerprint}")

    def _shared(self, step: Step) -> Step:
        return self._steps.setdefault(step.fingerprint, step)

    def _binarised(
        self,
        name: str,
        cell: Cell,
        identity: Identity,
        label: str,
        splits: dict[str, Text],
        words: list[object],
    ) -> Step:
        folder = self._folder("data", label, identity)
        prefixes = [word for split, text in splits.items() for word in (f"--{split}pref", text.prefix)]
        commands = [command("fairseq-preprocess", *_languages(cell), *prefixes, *words, "--destdir", folder)]
        outputs = [
            folder / file
            for language in (cell.source, cell.target)
            for file in (
                f"dict.{language}.txt",
                *(f"{split}.{cell.pair}.{language}.{kind}" for split in splits for kind in ("bin", "idx")),
            )
        ]
        if (preprocessing := self.study.data.preprocessing) is not None:
            described = {"format_version": 1, "source_language": cell.source, "target_language": cell.target}
            content = json.dumps(described | preprocessing, default=lambda _: "subwords.model")
            outputs.append(folder / "preprocessing.json")
            commands.append(command("printf", r"%s\n", content, stdout=outputs[-1]))
            if "subwords" in preprocessing:
                outputs.append(folder / "subwords.model")
                commands.append(command("cp", preprocessing["subwords"]["model"], outputs[-1]))
        return self._shared(Step(name, identity, folder / "binarise", commands, outputs))

    def _data(self, cell: Cell) -> Step:
        splits = {"train": self._text(self.study.train, cell), "valid": self._text(self.study.valid, cell)}
        inputs = {
            f"{name} {side}": text.inputs[side]
            for name, text in splits.items()
            for side in ("source", "target")
        }
        preprocessing = self.study.data.preprocessing
        if preprocessing and "subwords" in preprocessing:
            inputs["subwords"] = self.checksums.input(preprocessing["subwords"]["model"])
            preprocessing = preprocessing | {"subwords": preprocessing["subwords"]["kind"]}
        size = self.study.data.words or -1  # fairseq's value for no limit
        settings = {"pair": cell.pair, "words": size, "preprocessing": preprocessing}
        words: list[object] = ["--nwordssrc", size, "--nwordstgt", size]
        identity = Identity("binarise", settings, inputs)
        return self._binarised(f"binarise {cell.pair}", cell, identity, cell.pair, splits, words)

    def _test_data(self, cell: Cell, name: str) -> Step:
        data, text = self._data(cell), self._text(self.study.test_splits[name], cell)
        inputs = {side: text.inputs[side] for side in ("source", "target")}
        identity = Identity("binarise test", {}, inputs, {"data": data})
        words: list[object] = ["--srcdict", data.folder / f"dict.{cell.source}.txt"]
        words += ["--tgtdict", data.folder / f"dict.{cell.target}.txt"]
        label = f"{cell.pair}.{name}"
        return self._binarised(f"binarise {cell.pair} {name}", cell, identity, label, {"test": text}, words)

    def _pretrain(self, name: str, language: str, table: VectorSource) -> Step:
        options: Flags = dict(table.pretraining or {})
        if tokenize := options.pop("tokenize", None):
            options["language"] = language
        keeps_model = table.preparing.get("oov") == "subword"
        identity = Identity(
            "pretrain",
            flags.as_settings(options | {"save-model": keeps_model}),
            {"corpus": self.checksums.input(table.source)},
        )
        if tokenize is False:
            options["language"] = "none"  # it changes no result, so it is not in the fingerprint
        folder = self._folder("vectors", f"{name}.{language}", identity)
        outputs = [folder / "vectors.vec"]
        options |= {"corpus": table.source, "threads": str(self.threads), "output": outputs[0]}
        if keeps_model:
            outputs.insert(0, folder / "model.bin")
            options["save-model"] = outputs[0]
        commands = [command("mmt", "embeddings", "train", *flags.as_words(options))]
        return self._shared(
            Step(f"pretrain {name} {language}", identity, folder / "pretrain", commands, outputs)
        )

    def _prepare(self, cell: Cell, language: str) -> Step:
        embedding, data = cell.embedding, self._data(cell)
        table = self.study.vectors[embedding.vectors][language]
        options: Flags = {"debias": embedding.debias or False, "norm": embedding.norm or False}
        options |= {"fit-on": embedding.fit_on or False} | table.preparing
        for name, method in (("components", "abtt"), ("neighbors", "lc")):
            if embedding.debias != method:
                options.pop(name, None)
        inputs, needs, vectors = {}, {"data": data}, table.source
        if table.pretraining is None:
            inputs["vectors"] = self.checksums.input(table.source)
        else:
            needs["vectors"] = self._pretrain(embedding.vectors, language, table)
            vectors = needs["vectors"].outputs[0]
        identity = Identity("prepare", {"language": language} | flags.as_settings(options), inputs, needs)
        if self._began_with_exact_case:
            options.setdefault("case", "exact")  # new cells must stay comparable with the finished ones
        label = ".".join([cell.pair, *embedding.words, language])
        folder = self._folder("embeddings", label, identity)
        outputs = [folder / f"{language}.vec", folder / "coverage.json"]
        files: Flags = {"vectors": vectors, "dict": data.folder / f"dict.{language}.txt"}
        options = files | options | {"report": outputs[1], "output": outputs[0]}
        commands = [command("mmt", "embeddings", "prepare", *flags.as_words(options))]
        return self._shared(Step(f"prepare {label}", identity, folder / "prepare", commands, outputs))

    def _train(self, cell: Cell) -> Step:
        architecture, data = self.architectures[cell.architecture], self._data(cell)
        inputs, needs = flags.as_inputs(architecture.training, self.checksums), {"data": data}
        for file in architecture.code:
            inputs[f"code {file.relative_to(self.user_dir)}"] = self.checksums.input(file)
        words: list[object] = []
        if cell.embedding.vectors != RANDOM:
            for side, language in (("encoder", cell.source), ("decoder", cell.target)):
                needs[side] = self._prepare(cell, language)
                words += [f"--{side}-embed-path", needs[side].outputs[0]]
        if architecture.pictures != "never":
            words += ["--image-features", self.study.data.features]
            inputs |= self._features("train features", self.study.train)
        if architecture.pictures == "always":
            inputs |= self._features("valid features", self.study.valid)
        settings = {"arch": cell.architecture, "seed": cell.seed} | flags.as_settings(architecture.training)
        identity = Identity("train", settings, inputs, needs)
        folder = self._folder("cells", cell.name, identity)
        train = command(
            *("fairseq-train", data.folder, "--user-dir", self.user_dir, "--task", TASK),
            *("--arch", cell.architecture, "--seed", cell.seed, "--save-dir", folder),
            *("--distributed-world-size", 1, *words, *flags.as_words(architecture.training)),
        )
        outputs = [folder / "checkpoint_best.pt"]
        return self._shared(Step(f"train {cell.name}", identity, folder / "train", [train], outputs))

    def _features(self, role: str, split: Split) -> dict[str, Input]:
        return {role: self.checksums.input(split.features)} if split.features else {}


def _ignored_case_advice(report: Path) -> bool:
    """Whether release 0.1.0 took exact spellings by default where `--case auto` takes the first ones."""
    content = read_record(report)
    return bool(content.get("suggestions")) and content["settings"]["case"] == "exact"


def _languages(cell: Cell) -> list[str]:
    return ["--source-lang", cell.source, "--target-lang", cell.target]
