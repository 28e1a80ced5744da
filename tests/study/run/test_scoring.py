import json
import shlex

import pytest

from mmt_plugin.study.report.writing import write_report
from tests.study.workbench import scores_of

ONE_CELL = {"vectors": ["random"]}


def lines_of(bench, name):
    return (bench.folder / name).read_text().splitlines()


def write_lines(bench, name, lines):
    bench.write(name, "".join(f"{line}\n" for line in lines))


def commands_of(run, program):
    return [shlex.split(line) for line in run("--dry-run").stdout.splitlines() if line.startswith(program)]


def option(words, name):
    return words[words.index(name) + 1]


def test_the_probe_decodes_and_scores_as_the_study_does(bench, run):
    write_lines(bench, "data/words.de", [f"{line}." for line in lines_of(bench, "data/test.de")])
    bench.describe(
        ONE_CELL | {"probe": True},
        tests={"test": {"text": "data/test", "reference": "data/words"}},
        scoring={"tokenize": "intl", "lowercase": True},
        decoding={"beam": 3, "max-len-b": 40, "lenpen": 1.5},
    )
    [score], [probe] = commands_of(run, "mmt score"), commands_of(run, "mmt probe")
    assert option(probe, "--reference") == option(score, "--reference")
    assert [option(probe, name) for name in ("--tokenize", "--beam", "--max-length")] == ["intl", "3", "40"]
    assert "--lowercase" in probe and option(probe, "--lenpen") == "1.5"


def test_a_probe_without_those_settings_is_made_again_but_never_by_training(bench, run):
    bench.describe(ONE_CELL | {"probe": True})
    run()
    bench.describe(ONE_CELL | {"probe": True}, scoring={"tokenize": "13a", "no-meteor": True})
    assert len(commands_of(run, "mmt probe")) == 1
    next(bench.output.glob("cells/*/checkpoint_best.pt")).unlink()
    assert commands_of(run, "fairseq-train") == []


def test_raw_references_have_one_tokeniser_in_scores_and_report(bench, run):
    write_lines(bench, "data/test.de", [f"{line} ende." for line in lines_of(bench, "data/test.de")])
    bench.describe(ONE_CELL)
    bench.steer("real-score", "")
    [scores] = scores_of(run("--json").stdout).values()
    row = write_report(bench.output).data["rows"][0]
    assert row["mean"] == scores["test"]["bleu"] and "tok:13a" in row["signature"]


@pytest.mark.parametrize(("kind", "again"), [("decode", ["generate", "score"]), ("score", ["score"])])
def test_a_truncated_result_is_made_again(bench, run, kind, again):
    bench.describe(ONE_CELL)
    first = run()
    assert shlex.split(first.stderr.rpartition("plots: ")[2]) == ["mmt", "study", "report", str(bench.output)]
    bench.ran()
    [output] = bench.output.glob(f"cells/*/test.{kind}.????????????.{'out' if kind == 'decode' else 'json'}")
    whole = output.read_bytes()
    output.write_bytes(whole[: len(whole) // 2])
    assert run().stdout == first.stdout
    assert (bench.ran(), output.read_bytes()) == (again, whole)


@pytest.mark.parametrize("tests", [{"a": "data/test", "b": "2017/test"}, {"a": "2017/valid"}])
def test_two_texts_never_share_features_unasked(bench, run, tests):
    grid = ONE_CELL | {"architectures": ["vagnet_gru"]}
    bench.describe(grid, data=bench.add_features(), tests=tests)
    assert "would both get the features" in run(status=2).stderr
    assert not bench.output.exists()
    named = {"a": "data/test", "b": {"text": "2017/test", "features": "data/test.h5"}, "c": "data/valid"}
    bench.describe(grid, data=bench.add_features(), tests=named)
    assert json.loads(run("--dry-run", "--json").stdout)["commands"]


def test_another_test_sets_references_are_refused_before_anything_runs(bench, run):
    write_lines(bench, "data/words.de", lines_of(bench, "data/train.de")[:40])
    tests = {"test": {"text": "data/test", "reference": "data/words"}}
    bench.describe(ONE_CELL, tests=tests)
    assert "holds other sentences" in run(status=2).stderr
    assert bench.ran() == []
    bench.describe(ONE_CELL, tests=tests, scoring={"force": True})
    run()


def test_a_blank_line_does_not_make_up_for_a_title(bench, run):
    source, target = lines_of(bench, "data/test.en"), lines_of(bench, "data/test.de")
    write_lines(bench, "data/test.de", [*target, ""])
    write_lines(bench, "data/test.en", ["title", *source])
    assert "only blank lines" in run(status=2).stderr
    write_lines(bench, "data/test.en", [*source, "untranslated"])
    run("--dry-run")
