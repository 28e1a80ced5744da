import os
import re
import shlex
import subprocess
import sys
from collections import Counter

import pytest
import yaml

from mmt_plugin.cli.embeddings import embeddings
from mmt_plugin.errors import InputError
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.file.study_file import read_study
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


def test_the_papers_grid_prints_without_inputs_or_torch_in_the_runner(tmp_path):
    (tmp_path / "paper.yaml").write_bytes((EXAMPLES / "paper.yaml").read_bytes())
    program = "import sys; sys.modules['torch'] = None; from tests.study.answers import use_stand_ins"
    program += "; use_stand_ins(); from mmt_plugin.cli import main; main()"
    printed = subprocess.check_output(
        [sys.executable, "-c", program, "study", "run", "paper.yaml", "--dry-run"],
        cwd=tmp_path,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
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
    assert (len(pictured.cells), sum(pictured.cells.values())) == (8, 8)
    assert len(read_study(EXAMPLES / "debiasing.yaml").cells) == 24


def test_every_misspelt_key_is_an_error(read):
    text = (EXAMPLES / "paper.yaml").read_text()
    found = re.finditer(r"(?m)(?:^ *|[{,] ?)([a-z][\w-]*):", text)
    keys = [key for key in found if key[1] != "test2016"]  # a test set may have any name
    assert len(keys) > 30
    for key in keys:
        with pytest.raises(InputError, match=r"study\.yaml, line \d+"):
            read(text[: key.end(1)] + "x" + text[key.end(1) :])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "  seed: [1]", "line 11: unknown key 'seed'. Did you mean 'seeds'?"),
        ("", "  pairs: [en-fr]", "line 11: 'pairs' is given twice"),
        ("", "  debias: [abbt]", "Did you mean 'abtt'?"),
        ("", "  seeds: 1, 2", "must be a whole number"),
        ("", "  seeds: []", "'seeds' has no value"),
        ("", "  norm: -1", "'keep' or a number"),
        ("", "  norm: nan", "'keep' or a number"),
        ("", "  probe:", "has no value"),
        ("", f"  seeds: {list(range(6000))}", "over 10,000 cells"),
        ("", "training: {save_dir: here}", "sets 'save-dir' itself"),
        ("", "training: {--max-epoch 6: true}", "not a flag's name"),
        ("", "slurm: {options: {time: 2h}}", "not a time limit"),
        ("", "\tseeds: 1", "line 11: not valid YAML"),
        ("", "a: &a {<<: *a}\n<<: *a", "nested too deeply"),
        ("format_version: 1", "format_version: 2\nnew: 1", "upgrade mmt-plugin"),
        ("format_version: 1", "", "lacks 'format_version'"),
        ("", "scoring:\n  tokenize: 13b", "line 12: 'tokenize' is '13b'. Did you mean '13a'?"),
        ("", "probing: {mask-source: [colors, nouns]}", "not a mask"),
        ("", "probing: {beam: 101}", "from 1 to 100"),
        ("", "training: {lr: [1, 2]}", "takes one value"),
        ("", "per_architecture: {}\nper-architecture: {}", "line 12: 'per-architecture' is given twice"),
        ("", "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "values"),
        ("de.vec}", "de.vec}\n    min_coverage: 80", "line 7: 'min-coverage' is '80'"),
        ("[test]", "\n- a\n- {txt: b}", "line 5: unknown key 'txt'. Did you mean 'text'?"),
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
        ("  architectures: [nmt_gru]\n", "", "lacks 'architectures' or 'systems'"),
        ("", "systems: {A: {architecture: lstm}}", "line 11: no grid uses these systems"),
        ("", "  systems: [A, B]\nsystems: {'A, B': {architecture: lstm}}", "with a comma in quotes"),
        ("", "  systems: A\nsystems: {A: {dropout: 0}}", "line 12: unknown key 'dropout'"),
        ("", "  systems: A\nsystems: {A: {architecture: lstm, debias: lc}}", "but no 'vectors'"),
        ("", "  systems: A\nsystems: {A: {architecture: lstm, vectors: mine}}", "both this grid and 'A'"),
        ("", "  systems: nmt_gru\nsystems: {nmt_gru: {architecture: lstm}}", "one of the file's systems"),
        ("", "  systems: nmt_gru.random\nsystems: {nmt_gru.random: {architecture: lstm}}", "two cells"),
        ("tests: [test]", "", "no test set"),
        (", valid: valid", "", "'data' lacks 'valid'"),
        ("{train: train, valid: valid}", "gone", "gone is not a folder from `mmt prepare`"),
        ("train: train, valid: valid", "folder: bin, words: 5", "has settled 'words'"),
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
        assert flags.as_words(study.training) == ["--lr", "0.0004", "--cpu"]


def test_merged_keys_give_way_to_a_mappings_own(read):
    study = read(
        STUDY + "training: &a {lr: 1, dropout: 0}\nper-architecture: {lstm: {training: {lr: 2, <<: *a}}}"
    )
    assert study.per_architecture["lstm"].training == {"lr": "2", "dropout": "0"}


@pytest.mark.parametrize(
    ("time", "minutes"), [("90", 90), ("2:01", 3), ("12:00:00", 720), ("1-2", 1560), ("1-0:05:30", 1446)]
)
def test_slurms_time_limits(read, time, minutes):
    assert read(STUDY + f"slurm:\n  options:\n    time: {time}").slurm.options["time"] == str(minutes)


def test_the_manuals_examples_are_valid(read, tmp_path):
    named, first, *others = map(
        yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/studies.md").read_text())
    )
    (tmp_path / "data-bin/references").mkdir(parents=True)
    (tmp_path / "data-bin/references/test.de").touch()
    assert len(read(yaml.safe_dump(named)).cells) == 9
    assert len(read(yaml.safe_dump(first)).cells) == 18
    for sections in others:
        assert len(read(yaml.safe_dump(first | sections)).cells) == 18
