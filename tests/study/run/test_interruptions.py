import json
import os
import shutil
import signal

import psutil
import pytest

from mmt_plugin.study.run import execution
from tests.study.workbench import scores_of, wait_until


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def temporary_files(bench):
    return list(bench.output.rglob("*.tmp*"))


def test_a_study_killed_again_and_again_ends_as_one_left_alone(bench, run):
    expected = scores_of(run("--json", "--output", bench.folder / "alone").stdout)
    bench.ran()
    moments = ["--trainpref", "fairseq-train", "fairseq-generate", "mmt score", "embeddings prepare"]
    for count, moment in enumerate(moments, 1):
        bench.steer("hold", moment)
        runner = bench.start()
        bench.wait_until_held(count)
        os.killpg(runner.pid, signal.SIGKILL)
        runner.wait()
    bench.steer("hold")
    assert scores_of(run("--json").stdout) == expected
    assert len(bench.calls("epoch 1")) == 2  # each cell was resumed, and none started anew
    assert temporary_files(bench) == []


@pytest.mark.skipif(not shutil.which("setpriv"), reason="util-linux's setpriv is not installed")
def test_commands_die_with_their_runner(bench):
    bench.steer("hold", "fairseq-train")
    runner = bench.start()
    bench.wait_until_held()
    runner.kill()
    wait_until(lambda: not is_alive(bench.calls("holding")[0]["pid"]))


def test_a_command_that_outlives_its_runner_keeps_the_next_one_out(bench):
    bench.add_program("setpriv", "#!/bin/sh\nexit 1\n")
    bench.steer("hold", "fairseq-train&random")
    first = bench.start()
    bench.wait_until_held()
    first.kill()
    first.wait()

    second = bench.start()
    wait_until(lambda: any(call["words"][1] == "score" for call in bench.calls("end")))
    assert len(bench.calls("holding")) == 1
    bench.steer("hold")
    assert second.wait() == 0
    assert len(bench.calls("epoch 3")) == 2


def test_two_runners_share_the_work(bench):
    bench.describe({"seeds": [1, 2]})
    bench.steer("hold", "fairseq-train")
    runners = [bench.start(), bench.start()]
    bench.wait_until_held(2)
    bench.steer("hold")
    first, second = (scores_of(runner.communicate()[0]) for runner in runners)
    assert first == second and all(first.values())
    assert sorted(bench.ran()) == sorted(["preprocess", "prepare"] * 2 + ["train", "generate", "score"] * 4)


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interruption_is_no_failure_and_leaves_nothing_broken(bench, send, number):
    bench.steer("hold", "fairseq-generate")
    runner = bench.start()
    bench.wait_until_held()
    send(runner.pid, number)
    errors = runner.communicate()[1]
    assert runner.returncode == 130 and "Traceback" not in errors and "failed" not in errors
    assert not is_alive(bench.calls("holding")[0]["pid"])
    assert temporary_files(bench) == [] and not list(bench.output.glob("cells/*/*.out"))


def test_an_input_that_changes_under_a_step_leaves_no_result(bench, run):
    bench.describe(
        {"vectors": "random"},
        data=bench.add_features(),
        per_architecture={"nmt_gru": {"pictures": "training"}},
    )
    bench.steer("hold", "fairseq-train")
    runner = bench.start()
    bench.wait_until_held()
    with open(bench.folder / "data/train.h5", "ab") as file:
        file.write(b"\0")
    bench.steer("hold")
    assert "train.h5 changed while the study ran" in runner.communicate()[1]
    assert not list(bench.output.glob("cells/*/*.pt"))


def test_a_full_disk_fails_the_step_and_the_next_run_mends_it(bench, run, monkeypatch):
    def full(output):
        if output.suffix == ".out":
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(execution, "_flush", full)
        assert "No space left on device" in run(status=1).stderr
    assert {
        json.loads(path.read_text())["status"] for path in bench.output.glob("cells/*/*decode*.json")
    } == {"failed"}
    bench.ran()
    run()
    assert bench.ran() == ["generate", "score"] * 2


def test_a_killed_command_is_a_failure(bench):
    bench.describe({"vectors": "random"})
    bench.steer("hold", "fairseq-train")
    runner = bench.start()
    bench.wait_until_held()
    os.kill(bench.calls("holding")[0]["pid"], signal.SIGKILL)
    assert "fairseq-train was ended by a signal (Killed" in runner.communicate()[1]
    assert runner.returncode == 1
