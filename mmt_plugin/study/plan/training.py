"""The steps, and so the commands, that lead to a cell's checkpoint."""

from contextlib import suppress
from pathlib import Path

from mmt_plugin.embeddings.pretrain.settings import Settings
from mmt_plugin.embeddings.reading import open_vectors
from mmt_plugin.errors import InputError
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.data import DataPlanner
from mmt_plugin.study.plan.fairseq_answers import TASK
from mmt_plugin.study.plan.file.grid import RANDOM, Cell
from mmt_plugin.study.plan.file.sections import Split, VectorSource
from mmt_plugin.study.plan.file.study_file import Study
from mmt_plugin.study.plan.flags import Flags
from mmt_plugin.study.plan.models import read_models
from mmt_plugin.study.plan.steps import Identity, Input, Step, command, read_record

PLUGIN = Path(__file__).parents[2]


class TrainingPlanner(DataPlanner):
    def __init__(self, study: Study, folder: Path, threads: int) -> None:
        super().__init__(study, folder)
        self.models = read_models(study)
        self.user_dir = study.user_dir or PLUGIN
        self.threads = threads
        self._dims: dict[tuple[str, str], int | None] = {}
        self._began_with_exact_case = any(
            map(_ignored_case_advice, folder.glob("embeddings/*/coverage.json"))
        )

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

    def _prepare(self, cell: Cell, side: str, language: str) -> Step:
        """The vectors of the encoder or the decoder. A joined dictionary takes both languages' tables."""
        embedding, data = cell.embedding, self._data(cell)
        languages = [cell.source, cell.target] if self._is_joined(cell) else [language]
        label = "+".join(languages)
        options = self._preparing(cell, side, languages)
        inputs = {
            role: file for role, file in data.inputs.items() if file.path == data.dictionary(languages[0])
        }
        needs, tables = dict(data.needs), []
        for role, each in zip(("vectors", "more vectors"), languages, strict=False):
            table = self.study.vectors[embedding.vectors][each]
            if table.pretraining is None:
                inputs[role] = self.checksums.input(table.source)
                tables.append(table.source)
            else:
                needs[role] = self._pretrain(embedding.vectors, each, table)
                tables.append(needs[role].outputs[0])
        identity = Identity("prepare", {"language": label} | flags.as_settings(options), inputs, needs)
        if self._began_with_exact_case:
            options.setdefault("case", "exact")  # new cells must stay comparable with the finished ones
        title = ".".join([cell.pair, *embedding.words, label])
        folder = self._folder("embeddings", title, identity)
        outputs = [folder / f"{label}.vec", folder / "coverage.json"]
        files: Flags = {"vectors": tuple(dict.fromkeys(tables)), "dict": data.dictionary(languages[0])}
        options = files | options | {"report": outputs[1], "output": outputs[0]}
        commands = [command("mmt", "embeddings", "prepare", *flags.as_words(options))]
        return self._shared(Step(f"prepare {title}", identity, folder / "prepare", commands, outputs))

    def _preparing(self, cell: Cell, side: str, languages: list[str]) -> Flags:
        """The settings of `mmt embeddings prepare`. Vectors that are too wide are reduced to the model's."""
        embedding, file = cell.embedding, self.study.file
        name, width = embedding.vectors, self.models[cell.system].widths.get(side)
        first, last = (self.study.vectors[name][languages[end]].preparing for end in (0, -1))
        for key in sorted(key for key in first | last if first.get(key) != last.get(key)):
            raise file.error(
                f"a joined dictionary's vectors are prepared together. Give '{key}' one value.",
                *("vectors", name, key),
            )
        options: Flags = {"debias": embedding.debias or False, "norm": embedding.norm or False}
        options |= {"fit-on": embedding.fit_on or False} | first
        for key, method in (("components", "abtt"), ("neighbors", "lc")):
            if embedding.debias != method:
                options.pop(key, None)
        if width is None:
            return options
        for language in languages:
            dim = self._dim(name, language)
            if dim and dim < width:
                raise file.error(
                    f"the vectors '{name}' for '{language}' have {dim} dimensions, and the embeddings of "
                    f"{cell.system} have {width}. Use others, or train it with '{side}-embed-dim: {dim}'.",
                    *("vectors", name),
                )
            if (dim or Settings.dim) > width:
                options["dim"] = str(width)
        return options

    def _dim(self, name: str, language: str) -> int | None:
        """None for a file that is absent or unreadable, which is reported where it is needed."""
        table = self.study.vectors[name][language]
        if table.pretraining is not None:
            return int(str(table.pretraining.get("dim", Settings.dim)))
        if (name, language) not in self._dims:
            how = {key: str(table.preparing[key]) for key in ("format", "member") if key in table.preparing}
            self._dims[name, language] = None
            with suppress(InputError, OSError), open_vectors(table.source, **how) as vectors:
                self._dims[name, language] = vectors.dim
        return self._dims[name, language]

    def _train(self, cell: Cell) -> Step:
        model, data = self.models[cell.system], self._data(cell)
        inputs, needs = flags.as_inputs(model.training, self.checksums) | data.inputs, dict(data.needs)
        for file in model.code:
            inputs[f"code {file.relative_to(self.user_dir)}"] = self.checksums.input(file)
        words: list[object] = []
        if cell.embedding.vectors != RANDOM:
            for side, language in (("encoder", cell.source), ("decoder", cell.target)):
                needs[side] = self._prepare(cell, side, language)
                words += [f"--{side}-embed-path", needs[side].outputs[0]]
        if model.pictures != "never":
            words += ["--image-features", self.study.system(cell.system).features or self.study.data.features]
            inputs |= self._features(cell, self.study.train)
        if model.pictures == "always":
            inputs |= self._features(cell, self.study.valid)
        settings = {"arch": model.architecture, "seed": cell.seed} | flags.as_settings(model.training)
        identity = Identity("train", settings, inputs, needs)
        folder = self._folder("cells", cell.name, identity)
        train = command(
            *("fairseq-train", data.folder, "--user-dir", self.user_dir, "--task", TASK),
            *("--arch", model.architecture, "--seed", cell.seed, "--save-dir", folder),
            *("--distributed-world-size", 1, *words, *flags.as_words(model.training)),
        )
        outputs = [folder / "checkpoint_best.pt"]
        return self._shared(Step(f"train {cell.name}", identity, folder / "train", [train], outputs))

    def _features(self, cell: Cell, split: Split) -> dict[str, Input]:
        paths = {
            part.name: self.study.features_of(cell.system, part)
            for part in self.study.parts(split, cell.target)
        }
        return {f"{name} features": self.checksums.input(path) for name, path in paths.items() if path}


def _ignored_case_advice(report: Path) -> bool:
    """Whether release 0.1.0 took exact spellings by default where `--case auto` takes the first ones."""
    content = read_record(report)
    return bool(content.get("suggestions")) and content["settings"]["case"] == "exact"
