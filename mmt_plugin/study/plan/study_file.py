"""Reading a study file. All of it is checked here, and none of the files that it names is opened."""

import itertools
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from mmt_plugin.files import PathLike
from mmt_plugin.study import architectures
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.grid import (
    RANDOM,
    Architecture,
    Cell,
    Initialisation,
    Slurm,
    Split,
    Study,
    VectorSource,
)
from mmt_plugin.study.plan.steps import FORMAT_VERSION
from mmt_plugin.study.plan.yaml_nodes import Node, read_yaml
from mmt_plugin.text.preprocessing import TOKENIZERS
from mmt_plugin.text.subwords import KINDS

MAX_CELLS = 10_000
DEFAULT_WORDS = 10_000
DEFAULT_REQUEUES = 10
_NAME = re.compile(r"[^\W_][\w.+-]{0,39}")
_PAIR = re.compile(r"([A-Za-z][A-Za-z0-9_]{0,15})-([A-Za-z][A-Za-z0-9_]{0,15})")
_SECTIONS = ("vectors", "training", "per-architecture", "decoding", "scoring", "probing", "slurm")


def read_study(path: PathLike) -> Study:
    """The study in a YAML file, as docs/studies.md describes it. A mistake raises InputError."""
    file = Path(path)
    root = read_yaml(file, "the study file")
    for key, value in root.entries():  # first, as a later version may have other keys
        if key.text().replace("-", "_") == "format_version" and value.text() != str(FORMAT_VERSION):
            raise value.error(
                f"format_version is {value.text()}, and this release reads {FORMAT_VERSION}. "
                "Correct it, or upgrade mmt-plugin."
            )
    top = root.fields(("format_version", "data", "tests", "grid"), ("name", "output", *_SECTIONS))
    data = top["data"].fields(("train", "valid"), ("features", "words", "preprocessing"))
    template = _template(data["features"]) if "features" in data else None
    vectors = _vector_sets(top["vectors"]) if "vectors" in top else {}
    models = _architectures(top)

    cells: dict[Cell, bool] = {}
    for grid in top["grid"].items():
        for cell, probed in _cells(grid, vectors, models, has_features=template is not None):
            cells[cell] = cells.get(cell, False) or probed
        if len(cells) > MAX_CELLS:
            raise _too_many(grid)
    if vectors and not any(
        key.text() == "vectors" for grid in top["grid"].items() for key, _ in grid.entries()
    ):
        raise top["vectors"].error(
            f"no grid uses these vectors. Add 'vectors: [{', '.join(vectors)}]' to one."
        )
    train, valid = (Split(data[name].path(), _features(template, name)) for name in ("train", "valid"))
    reads_features = any(
        models[cell.architecture].pictures == "always"
        or (probed and models[cell.architecture].pictures != "never")
        for cell, probed in cells.items()
    )
    tests = _tests(top["tests"], template, [train, valid] if reads_features else None)
    return Study(
        file=file,
        name=top["name"].text() if "name" in top else file.stem,
        output=top["output"].path() if "output" in top else None,
        train=train,
        valid=valid,
        tests=tests,
        feature_template=template,
        words=_words(data.get("words")),
        preprocessing=_preprocessing(data["preprocessing"]) if "preprocessing" in data else None,
        vectors=vectors,
        architectures=models,
        decoding={"beam": "1"} | flags.open_flags(top.get("decoding"), flags.OWN_DECODING),
        scoring=flags.listed_flags(top.get("scoring"), flags.SCORING),
        probing=flags.listed_flags(top.get("probing"), flags.PROBING),
        slurm=_slurm(top.get("slurm")),
        cells=list(cells),
        probed=frozenset(cell for cell, probed in cells.items() if probed),
    )


def _name(node: Node, text: str | None = None) -> str:
    text = node.text() if text is None else text
    if not _NAME.fullmatch(text):
        raise node.error(f"'{text}' becomes part of a file's name. Use up to 40 letters, digits and . _ + -")
    return text


def _template(node: Node) -> Path:
    if "{split}" not in node.text():
        raise node.error("'features' must hold {split}, as in data/{split}.features.h5.")
    return node.path()


def _features(template: Path | None, split: str) -> Path | None:
    return Path(str(template).replace("{split}", split)) if template else None


def _words(node: Node | None) -> int:
    """fairseq takes -1 for no limit."""
    if node is None:
        return DEFAULT_WORDS
    return -1 if node.text() == "all" else node.integer()


def _tests(node: Node, template: Path | None, splits: list[Split] | None) -> dict[str, Split]:
    """`splits` are those with the template's features so far, or None if no test's are read."""
    named = node.entries() if node.is_mapping else [(None, item) for item in node.items()]
    tests: dict[str, Split] = {}
    for key, value in named:
        given = value.fields(("text",), ("features", "reference")) if value.is_mapping else {"text": value}
        prefix = given["text"].path()
        name = _name(key) if key else _name(value, prefix.name)
        if name in tests:
            raise value.error(
                f"two test sets are called '{name}'. Name them, as in 'tests: {{a: PATH, b: PATH}}'."
            )
        tests[name] = Split(
            prefix,
            given["features"].path() if "features" in given else _features(template, prefix.name),
            given["reference"].path() if "reference" in given else None,
        )
        if splits is not None and "features" not in given:
            for other in splits:
                if other.features == tests[name].features and other.prefix.resolve() != prefix.resolve():
                    raise value.error(
                        f"{prefix} and {other.prefix} would both get the features {other.features}. Give "
                        f"this test set its own, as in '{name}: {{text: PATH, features: FILE}}'."
                    )
            splits.append(tests[name])
    if not tests:
        raise node.error("'tests' is empty. Give at least one test set.")
    return tests


def _preprocessing(node: Node) -> dict[str, Any]:
    switches = ("lowercase", "normalize_punctuation", "escape")
    given = node.fields(optional=(*switches, "tokenizer", "subwords"))
    settings: dict[str, Any] = {name: given[name].switch() for name in switches if name in given}
    if "tokenizer" in given:
        settings["tokenizer"] = given["tokenizer"].choice(TOKENIZERS)
    if "subwords" in given:
        subwords = given["subwords"].fields(("kind", "model"))
        settings["subwords"] = {"kind": subwords["kind"].choice(KINDS), "model": subwords["model"].path()}
    return settings


def _vector_sets(node: Node) -> dict[str, dict[str, VectorSource]]:
    sets = {}
    for key, value in node.entries():
        if _name(key) == RANDOM:
            raise key.error(f"'{RANDOM}' is the baseline's name. Choose another.")
        given = value.fields(optional=("files", "corpus", *flags.PRETRAINING, *flags.PREPARING))
        trained = "corpus" in given
        if trained == ("files" in given) or (trained and "method" not in given):
            raise key.error(f"'{key.text()}' needs either 'files', or 'corpus' and 'method'.")
        if not trained and (stray := [name for name in given if name in flags.PRETRAINING]):
            raise given[stray[0]].error(f"'{stray[0]}' is for vectors trained on a 'corpus'. Remove it.")
        sources = {
            language.text(): source.path()
            for language, source in given["corpus" if trained else "files"].entries()
        }
        sets[key.text()] = {
            language: VectorSource(
                source,
                flags.for_language(given, flags.PRETRAINING, language, sources) if trained else None,
                flags.for_language(given, flags.PREPARING, language, sources),
            )
            for language, source in sources.items()
        }
        for language, table in sets[key.text()].items():
            if table.pretraining is not None and "method" not in table.pretraining:
                raise given["method"].error(f"'method' has no value for '{language}'. Add one.")
            method = (table.pretraining or {}).get("method", "fasttext")
            if table.preparing.get("oov") == "subword" and method != "fasttext":
                raise given["oov"].error(f"'oov: subword' needs fastText's n-grams, not {method}. Remove it.")
    return sets


def _architectures(top: dict[str, Node]) -> dict[str, Architecture]:
    shared = flags.open_flags(top.get("training"), flags.OWN_TRAINING)
    models = {name: Architecture(architectures.pictures_of(name), shared) for name in architectures.names()}
    for key, value in top["per-architecture"].entries() if "per-architecture" in top else []:
        name = key.choice(models)
        given = value.fields(optional=("training", "pictures"))
        models[name] = Architecture(
            given["pictures"].choice(architectures.PICTURES)
            if "pictures" in given
            else models[name].pictures,
            shared | flags.open_flags(given.get("training"), flags.OWN_TRAINING),
        )
    return models


def _slurm(node: Node | None) -> Slurm:
    given = node.fields(optional=("options", "shared-options", "requeues")) if node else {}
    cells = flags.sbatch_options(given.get("options"))
    return Slurm(
        cells,
        cells | flags.sbatch_options(given.get("shared-options")),
        given["requeues"].integer(least=0) if "requeues" in given else DEFAULT_REQUEUES,
    )


def _cells(
    grid: Node,
    vectors: dict[str, dict[str, VectorSource]],
    models: dict[str, Architecture],
    has_features: bool,
) -> Iterator[tuple[Cell, bool]]:
    """Each cell of one grid, and whether it is probed."""
    given = grid.fields(
        ("pairs", "architectures"), ("vectors", "debias", "norm", "fit-on", "seeds", "baseline", "probe")
    )
    pairs = [_pair(node) for node in given["pairs"].items()]
    for node in given["architectures"].items():
        if models[node.choice(models)].pictures != "never" and not has_features:
            raise node.error(
                f"{node.text()} needs pictures. Add 'features: PATH/{{split}}.features.h5' to 'data'."
            )
    names = [node.text() for node in given["architectures"].items()]
    seeds = [node.integer(least=0) for node in given["seeds"].items()] if "seeds" in given else [1]
    embeddings = _embeddings(grid, given, vectors, {language for pair in pairs for language in pair})
    probed = "probe" in given and given["probe"].switch()
    if len(pairs) * len(names) * len(embeddings) * len(seeds) > MAX_CELLS:
        raise _too_many(grid)
    for (source, target), name, embedding, seed in itertools.product(pairs, names, embeddings, seeds):
        yield Cell(source, target, name, embedding, seed), probed


def _embeddings(
    grid: Node,
    given: dict[str, Node],
    vectors: dict[str, dict[str, VectorSource]],
    languages: Collection[str],
) -> list[Initialisation]:
    def values(name: str, known: Collection[str], default: str) -> list[str]:
        nodes = given[name].items() if name in given else []
        return list(dict.fromkeys(node.choice(known) for node in nodes)) or [default]

    chosen = values("vectors", [RANDOM, *vectors], RANDOM)
    for name in chosen:
        if name != RANDOM and (lacking := sorted(set(languages) - set(vectors[name]))):
            raise given["vectors"].error(
                f"the vectors '{name}' have nothing for '{lacking[0]}'. Add it to them."
            )
    if "vectors" not in given and (stray := given.keys() & {"debias", "norm", "fit-on"}):
        raise grid.error(f"this grid has '{min(stray)}' but no 'vectors' to apply it to. Add them.")
    norms = [_norm(node) for node in given["norm"].items()] if "norm" in given else ["1"]
    axes = (
        [name for name in chosen if name != RANDOM],
        values("debias", ("none", "lc", "abtt"), "abtt"),
        norms,
        values("fit-on", ("vocabulary", "all"), "vocabulary"),
    )
    if math.prod(map(len, axes)) > MAX_CELLS:
        raise _too_many(grid)
    baseline = "baseline" not in given or given["baseline"].switch() or RANDOM in chosen
    embeddings = [Initialisation()] if baseline else []
    for name, debias, norm, fit_on in itertools.product(*axes):
        embeddings.append(Initialisation(name, debias, norm, None if debias == "none" else fit_on))
    return list(dict.fromkeys(embeddings))


def _pair(node: Node) -> tuple[str, str]:
    match = _PAIR.fullmatch(node.text())
    if not match or match[1] == match[2]:
        raise node.error(f"'{node.text()}' is not a pair of two languages. Write it as en-de.")
    return match[1], match[2]


def _norm(node: Node) -> str:
    if node.text() != "keep" and (node.number() or 0) <= 0:
        raise node.error(f"'norm' must be a number above 0 or keep, not '{node.text()}'.")
    return flags.canonical(node.text())


def _too_many(grid: Node) -> Exception:
    return grid.error(f"the study has over {MAX_CELLS:,} cells. Split it into several studies.")
