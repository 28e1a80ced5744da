import importlib
import re
import shlex
import subprocess
import sys
from collections import Counter

import pytest
import yaml

from mmt_plugin.cli.embeddings import embeddings
from mmt_plugin.cli.probe import probe
from mmt_plugin.cli.score import score
from mmt_plugin.errors import InputError
from mmt_plugin.study import architectures
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.study_file import read_study
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples/multi30k"
STUDY = """\
format_version: 1
data: {train: train, valid: valid}
tests: [test]
vectors:
  mine:
    files: {en: en.vec, de: de.vec}
grid:
  pairs: [en-de]
  architectures: [nmt_gru]
  vectors: [mine]
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return read_study(tmp_path / "study.yaml")

    return read


def test_the_papers_grid_prints_without_inputs_or_torch(tmp_path):
    (tmp_path / "paper.yaml").write_bytes((EXAMPLES / "paper.yaml").read_bytes())
    program = "import sys; sys.modules['torch'] = None; from mmt_plugin.cli import main; main()"
    printed = subprocess.check_output(
        [sys.executable, "-c", program, "study", "run", "paper.yaml", "--dry-run"], cwd=tmp_path, text=True
    ).splitlines()
    assert len(set(printed)) == len(printed)
    assert Counter(re.match(r"[\w-]+( [a-z]+)*", line)[0] for line in printed) == {
        **dict.fromkeys(["fairseq-train", "fairseq-generate", "mmt score"], 240),
        **dict.fromkeys(["fairseq-preprocess", "printf"], 4),
        "mmt embeddings train": 9,
        "mmt embeddings prepare": 36,
    }
    for words in map(shlex.split, printed):
        if words[:2] == ["mmt", "embeddings"]:
            given = embeddings.commands[words[2]].make_context("", words[3:]).params
            if words[2] == "prepare":
                assert given["norm"] is None and (given["fit_on"] == "all" or given["debias"] == "none")
    assert [path.name for path in tmp_path.iterdir()] == ["paper.yaml"]


def test_several_grids_make_no_cell_twice():
    assert [cell.name for cell in read_study(EXAMPLES / "full.yaml").cells] == [
        "en-de.nmt_gru.random.seed-1",
        "en-de.nmt_gru.published.abtt.seed-1",
        "en-fr.nmt_gru.random.seed-1",
        "en-fr.nmt_gru.published.abtt.seed-1",
        "en-de.nmt_gru.published.none.seed-1",
        "en-de.nmt_gru.published.lc.seed-1",
        "en-de.nmt_gru.published.abtt.norm-keep.seed-1",
    ]
    pictured = read_study(EXAMPLES / "pictured.yaml")
    assert (len(pictured.cells), len(pictured.probed)) == (17, 8)


def test_every_misspelt_key_is_an_error(read):
    text = (EXAMPLES / "paper.yaml").read_text()
    found = re.finditer(r"(?m)(?:^ *|[{,] ?)([a-z][\w-]*):", text)
    keys = [key for key in found if key[1] != "test2016"]  # a test set may have any name
    assert len(keys) > 30
    for key in keys:
        with pytest.raises(InputError, match=r"study\.yaml, line \d+"):
            read(text[: key.end(1)] + "x" + text[key.end(1) :])


def test_the_listed_keys_are_flags_of_their_commands():
    commands = embeddings.commands
    for keys, command in (
        (flags.PRETRAINING.keys() - {"tokenize"}, commands["train"]),
        (flags.PREPARING, commands["prepare"]),
        (flags.SCORING, score),
        (flags.PROBING, probe),
    ):
        assert {f"--{key}" for key in keys} <= {flag for option in command.params for flag in option.opts}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "  seed: [1]", "line 11: unknown key 'seed' in grid. Did you mean 'seeds'?"),
        ("", "  pairs: [en-fr]", "line 11: 'pairs' is given twice"),
        ("", "  debias: [abbt]", "Did you mean 'abtt'?"),
        ("", "  seeds: 1, 2", "must be a whole number"),
        ("", "  seeds: []", "empty list"),
        ("", "  norm: -1", "above 0 or keep"),
        ("", "  norm: nan", "above 0 or keep"),
        ("", "  probe:", "has no value"),
        ("", f"  seeds: {list(range(6000))}", "over 10,000 cells"),
        ("", "training: {save_dir: here}", "sets 'save-dir' itself"),
        ("", "training: {--max-epoch 6: true}", "not a flag's name"),
        ("", "slurm: {options: {time: 2h}}", "not a time limit"),
        ("", "\tseeds: 1", "line 11: not valid YAML"),
        ("", "a: &a {<<: *a}\n<<: *a", "nested too deeply"),
        ("format_version: 1", "format_version: 2\nnew: 1", "upgrade mmt-plugin"),
        ("format_version: 1", "", "lacks 'format_version'"),
        ("nmt_gru", "vagnet", "Did you mean 'vagnet_gru'?"),
        ("nmt_gru", "vagnet_gru", "needs pictures"),
        ("en-de", "en-fr", "have nothing for 'fr'"),
        ("en-de", "en_de", "Write it as en-de"),
        ("[mine]", "[mien]", "Did you mean 'mine'?"),
        ("  vectors: [mine]\n", "", "no grid uses"),
        ("  mine:", "  =SUM(A1):", "part of a file's name"),
        ("  mine:", "  ../up:", "part of a file's name"),
        ("files", "corpus", "'corpus' and 'method'"),
        ("de.vec}", "de.vec}\n    epochs: 3", "is for vectors trained"),
        ("de.vec}", "de.vec}\n    case: {dr: first}", "unknown key 'dr'"),
        ("[test]", "[a/test, b/test]", "two test sets"),
        ("valid: valid", "valid: valid, features: x.h5", "must hold {split}"),
        (STUDY, "", "is empty"),
        (STUDY, "just words", "'key: value' lines"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(STUDY.replace(old, new) if old else STUDY + new)


def test_yaml_is_read_as_people_mean_it(read, tmp_path):
    text = (
        STUDY.replace("de", "no") + "  norm: [1, 1.0, 1.50]\ntraining: {lr: 4e-4, cpu: true, fp16: false}\n"
    )
    for study in (read(text), read("\ufeff" + text.replace("\n", "\r\n")), read(text, "utf-16")):
        assert [cell.embedding.norm for cell in study.cells] == [None, "1", "1.5"]
        assert study.vectors["mine"]["no"].source == tmp_path / "no.vec"
        assert flags.as_words(study.architectures["nmt_gru"].training) == ["--lr", "0.0004", "--cpu"]


@pytest.mark.parametrize(
    ("time", "minutes"), [("90", 90), ("2:01", 3), ("12:00:00", 720), ("1-2", 1560), ("1-0:05:30", 1446)]
)
def test_slurms_time_limits(read, time, minutes):
    assert read(STUDY + f"slurm:\n  options:\n    time: {time}").slurm.cells["time"] == str(minutes)


def test_the_manuals_examples_are_valid(read):
    first, *others = map(
        yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/studies.md").read_text())
    )
    assert len(read(yaml.safe_dump(first)).cells) == 18
    for sections in others:
        sections.get("per-architecture", {}).pop("my_new_gru", None)
        assert len(read(yaml.safe_dump(first | sections)).cells) == 18


def test_the_known_architectures_are_those_that_fairseq_has():
    from fairseq.models import MODEL_REGISTRY

    importlib.import_module("mmt_plugin.models")
    ours = {
        name: model
        for name, model in MODEL_REGISTRY.items()
        if model.__module__.startswith("mmt_plugin.models")
    }
    assert set(architectures.names()) == set(ours)
    for name, model in ours.items():
        reads = "always" if model.translates_with_picture else "training" if model.feature_kind else "never"
        assert architectures.pictures_of(name) in (reads, "always")
