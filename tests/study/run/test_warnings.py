import json
import os
import subprocess
import sys

from mmt_plugin.cli import study as cli
from mmt_plugin.warning_file import VARIABLE, read_warnings
from tests.study.workbench import ABTT_CELL, RANDOM_CELL


def messages_of(result):
    cells = json.loads(result.stdout)["cells"]
    return {cell["name"]: [warning["message"] for warning in cell["warnings"]] for cell in cells}


def test_each_cell_has_its_own_steps_warnings_and_each_is_printed_once(bench, run, monkeypatch):
    bench.steer("warn", "")
    result = run("--json")
    shared, own = ["Odd fairseq-preprocess."], ["Odd fairseq-train.", "Odd fairseq-generate.", "Odd score."]
    found = messages_of(result)
    assert set(found[RANDOM_CELL]) == {*shared, *own}
    assert set(found[ABTT_CELL]) == {*shared, *own, "Odd embeddings."}
    assert result.stderr.count("Warning: ") == 5
    assert f"Warning: Odd fairseq-train.\n  From train {RANDOM_CELL} and 1 more. Log: " in result.stderr

    bench.ran()
    monkeypatch.setattr(cli, "MAX_WARNINGS", 2)
    again = run().stderr
    assert bench.ran() == []
    assert again.count("Warning: ") == 2 and "These are 2 of 5 warnings" in again


def test_mmt_writes_its_warnings_to_the_named_file(tmp_path):
    file = tmp_path / "warnings.jsonl"
    file.write_text('{"message": "Two\\nlines"}\n{"message": "Two"}\n{"message": "cut sh\n')
    words = "embeddings train --method glove --corpus gone --output out --negatives 3".split()
    environment = os.environ | {VARIABLE: str(file)}
    subprocess.run([sys.executable, "-m", "mmt_plugin", *words], cwd=tmp_path, env=environment)
    assert read_warnings(file) == ["Two", "--negatives has no effect on glove."]
