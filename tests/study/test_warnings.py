import json

from mmt_plugin.cli import study as cli
from mmt_plugin.study.log_warnings import warnings_of
from mmt_plugin.study.plan.steps import Identity, Step, command
from tests.study.workbench import ABTT_CELL, RANDOM_CELL


def messages_of(result):
    cells = json.loads(result.stdout)["cells"]
    return {cell["name"]: [warning["message"] for warning in cell["warnings"]] for cell in cells}


def test_a_study_without_warnings_shows_none(run):
    result = run("--json")
    assert messages_of(result) == {RANDOM_CELL: [], ABTT_CELL: []}
    assert "Warning" not in result.stderr


def test_each_cell_has_the_warnings_of_its_own_steps_and_each_is_printed_once(bench, run):
    bench.steer("warn", "")
    result = run("--json")
    shared, own = ["Odd fairseq-preprocess."], ["Odd fairseq-train.", "Odd fairseq-generate.", "Odd score."]
    found = messages_of(result)
    assert set(found[RANDOM_CELL]) == {*shared, *own}
    assert set(found[ABTT_CELL]) == {*shared, *own, "Odd embeddings."}
    assert result.stderr.count("Warning: ") == 5
    assert f"Warning: Odd fairseq-train.\n  From train {RANDOM_CELL} and 1 more. Log: " in result.stderr


def test_the_warnings_of_finished_cells_are_shown_again(bench, run):
    bench.steer("warn", "--encoder-embed-path")
    run()
    bench.ran()
    log = next(bench.output.glob(f"cells/{ABTT_CELL}.*/train.log"))
    assert f"Warning: Odd fairseq-train.\n  From train {ABTT_CELL}. Log: {log}\n" in run().stderr
    assert bench.ran() == []


def test_warnings_past_the_limit_are_counted(bench, run, monkeypatch):
    monkeypatch.setattr(cli, "MAX_WARNINGS", 2)
    bench.steer("warn", "")
    stderr = run().stderr
    assert stderr.count("Warning: ") == 2
    assert "These are 2 of 5 warnings" in stderr


def test_repeats_bad_bytes_and_sentences_are_not_taken_for_more_warnings(tmp_path):
    output = tmp_path / "decode.out"
    commands = [command("fairseq-generate", stdout=output)]
    step = Step("decode", Identity("decode", {}), tmp_path / "decode", commands, [output])
    assert warnings_of(step) == []
    step.log.write_bytes(b"WARNING:fairseq.tasks:Odd: very.\r\n\xff\nWARNING:fairseq.tasks:Odd: very.\n")
    output.write_bytes(b"S-0\tWarning: wet floor\nT-0\tNass\rWarning: wet floor\n")
    assert [(warning.message, warning.log) for warning in warnings_of(step)] == [("Odd: very.", step.log)]
