"""Where a cell's binarised text comes from: a folder of `mmt prepare`, or steps of the study's own."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.files import read_json
from mmt_plugin.study.plan.checksums import Checksums
from mmt_plugin.study.plan.file.grid import Cell
from mmt_plugin.study.plan.file.sections import Split
from mmt_plugin.study.plan.file.study_file import Study
from mmt_plugin.study.plan.steps import Identity, Input, Step, command
from mmt_plugin.study.plan.texts import Text, plan_text
from mmt_plugin.text.preprocessing import FILE_NAME as PREPROCESSING

_LABEL_BYTES = 180


@dataclass(frozen=True)
class Data:
    """A folder for fairseq. A step that reads it depends on `needs` and on `inputs`."""

    folder: Path
    needs: dict[str, Step]
    inputs: dict[str, Input]

    def dictionary(self, language: str) -> Path:
        return self.folder / f"dict.{language}.txt"


class DataPlanner:
    """Makes each distinct step once, however many cells share it. It reads inputs and writes nothing."""

    def __init__(self, study: Study, folder: Path) -> None:
        self.study = study
        self.folder = folder
        self.checksums = Checksums(folder)
        self.texts: dict[tuple[Split, str], Text] = {}
        self._steps: dict[str, Step] = {}
        self._existing = {path.suffix[1:]: path for path in sorted(folder.glob("*/*.*")) if path.is_dir()}

    def _text(self, split: Split, cell: Cell) -> Text:
        if (split, cell.pair) not in self.texts:
            self.texts[split, cell.pair] = plan_text(
                split, cell.source, cell.target, self.checksums, self.folder
            )
        return self.texts[split, cell.pair]

    def _folder(self, group: str, label: str, identity: Identity) -> Path:
        """The fingerprint alone decides: a folder that was made under another label is used as it is."""
        # A system's name may hold anything, and fairseq splits paths at ':' and ','.
        label = re.sub(r"[^\w.+-]+", "_", label).encode()[:_LABEL_BYTES].decode(errors="ignore")
        fingerprint = identity.fingerprint
        return self._existing.setdefault(fingerprint, self.folder / group / f"{label}.{fingerprint}")

    def _shared(self, step: Step) -> Step:
        return self._steps.setdefault(step.fingerprint, step)

    def _data(self, cell: Cell) -> Data:
        if folder := self.study.data.folder:
            whole = self.study.train, self.study.valid
            names = [part.name for split in whole for part in self.study.parts(split, cell.target)]
            return self._prepared(folder, cell, {name: name for name in names})
        step = self._binarise_training(cell)
        return Data(step.folder, {"data": step}, {})

    def _test_data(self, cell: Cell, name: str) -> tuple[Data, str]:
        """The folder, and the test set's name in it."""
        if folder := self.study.data.folder:
            split = self.study.test_splits[name].prefix.name
            return self._prepared(folder, cell, {"test": split}), split
        step = self._binarise_test(cell, name)
        return Data(step.folder, {"data": step}, {}), "test"

    def _is_joined(self, cell: Cell) -> bool:
        if not self.study.data.folder:
            return self.study.data.joined_dictionary
        inputs = self._data(cell).inputs
        return inputs["source dictionary"].sha256 == inputs["target dictionary"].sha256

    def _prepared(self, folder: Path, cell: Cell, splits: dict[str, str]) -> Data:
        """Only these splits count, by their role, so that a test set added to the folder retrains nothing."""
        paths = {"preprocessing": folder / PREPROCESSING}
        if paths["preprocessing"].is_file() and (
            subwords := read_json(paths["preprocessing"]).get("subwords")
        ):
            paths["subwords"] = folder / subwords["model"]
        for side, language in (("source", cell.source), ("target", cell.target)):
            paths[f"{side} dictionary"] = folder / f"dict.{language}.txt"
            for role, split in splits.items():
                for kind in ("bin", "idx"):
                    paths[f"{role} {side} {kind}"] = folder / f"{split}.{cell.pair}.{language}.{kind}"
        return Data(folder, {}, {role: self.checksums.input(path) for role, path in paths.items()})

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

    def _binarise_training(self, cell: Cell) -> Step:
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
        if self.study.data.joined_dictionary:
            settings["joined"] = True
            words.append("--joined-dictionary")
        identity = Identity("binarise", settings, inputs)
        return self._binarised(f"binarise {cell.pair}", cell, identity, cell.pair, splits, words)

    def _binarise_test(self, cell: Cell, name: str) -> Step:
        data, text = self._binarise_training(cell), self._text(self.study.test_splits[name], cell)
        inputs = {side: text.inputs[side] for side in ("source", "target")}
        identity = Identity("binarise test", {}, inputs, {"data": data})
        words: list[object] = ["--srcdict", data.folder / f"dict.{cell.source}.txt"]
        words += ["--tgtdict", data.folder / f"dict.{cell.target}.txt"]
        label = f"{cell.pair}.{name}"
        return self._binarised(f"binarise {cell.pair} {name}", cell, identity, label, {"test": text}, words)


def _languages(cell: Cell) -> list[str]:
    return ["--source-lang", cell.source, "--target-lang", cell.target]
