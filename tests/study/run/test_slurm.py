"""submitit writes and submits the jobs. A stand-in for sbatch keeps them, and the test then runs them."""

import pickle
import re

import pytest

from mmt_plugin.study.run import slurm
from tests.study.workbench import ABTT_CELL, RANDOM_CELL, scores_of

SBATCH = """#!/bin/sh
if grep -q partition=nowhere "$1"; then echo 'sbatch: error: invalid partition' >&2; exit 1; fi
job=$(($(ls "$STAND_IN" | grep -c job-) + 1))
cp "$1" "$STAND_IN/job-$job"
echo "Submitted batch job $job"
"""


class Cluster:
    def __init__(self, bench):
        self.bench = bench
        self.succeeded = {}
        self.cancelled = set()

    def scripts(self):
        return {path.name[4:]: path.read_text() for path in sorted(self.bench.control.glob("job-*"))}

    def options(self, job):
        return dict(re.findall(r"#SBATCH --([\w-]+)=?(.*)", self.scripts()[job]))

    def queue(self):
        return {self.options(job)["job-name"]: job for job in self.scripts() if job not in self.succeeded}

    def work(self, _seconds):
        for job in self.queue().values():
            needed = re.findall(r"afterok:(\d+)", self.scripts()[job])
            self.succeeded[job] = False
            if job not in self.cancelled and all(self.succeeded[other] for other in needed):
                submission = pickle.loads((self.bench.output / f"slurm/{job}_submitted.pkl").read_bytes())
                try:
                    submission.function.checkpoint().function()  # as after a requeue
                    self.succeeded[job] = True
                except RuntimeError:
                    pass


@pytest.fixture
def cluster(bench, monkeypatch):
    made = Cluster(bench)
    bench.add_program("sbatch", SBATCH)
    for name in ("squeue", "srun"):
        bench.add_program(name, "#!/bin/sh\n")
    monkeypatch.setattr(slurm, "_queue", made.queue)
    monkeypatch.setattr(slurm, "sleep", made.work)
    monkeypatch.setattr(slurm.logging, "basicConfig", lambda **_: None)
    return made


def test_cells_wait_for_their_shared_steps(bench, run, cluster):
    expected = scores_of(run("--json", "--output", bench.folder / "local").stdout)
    options = {"options": {"time": "1-2:30", "gres": "gpu:1"}, "shared-options": {"gres": False, "mem": "9G"}}
    bench.describe(slurm=options)
    assert scores_of(run("--json", "--executor", "slurm", "--jobs", 1).stdout) == expected

    data, cell = cluster.options("1"), cluster.options("6")
    assert "gres" not in data and data["mem"] == "9G"
    assert cell["dependency"] == "afterok:1,afterok:2,afterok:3,afterok:4,afterany:5"
    assert (cell["time"], cell["gres"], cell["requeue"]) == ("1590", "gpu:1", "")


def test_failed_and_cancelled_jobs_are_reported(bench, run, cluster):
    bench.steer("fail", "de.vec")
    cluster.cancelled.add("5")
    result = run("--json", "--executor", "slurm", status=1)
    assert "The stand-in was told to fail." in result.stderr
    assert f"train {RANDOM_CELL}: Slurm job 5 ended before it did" in result.stderr
    assert f"Failed: train {ABTT_CELL}" not in result.stderr


def test_a_second_runner_takes_over_the_queued_jobs(bench, run, cluster, monkeypatch):
    def interrupt(_seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(slurm, "sleep", interrupt)
        assert "scancel 1 2 3 4 5 6" in run("--executor", "slurm", status=130).stderr
    bench.describe(tests=["data/test", "data/other"])
    scores = scores_of(run("--json", "--executor", "slurm").stdout)
    assert [list(tests) for tests in scores.values()] == [["test", "other"]] * 2
    assert bench.ran().count("train") == 2
    assert len(cluster.scripts()) == 9  # only the new test set's data and its two decodings were added


def test_a_refused_option_is_named(bench, run, cluster):
    bench.describe(slurm={"options": {"partition": "nowhere"}})
    assert "invalid partition" in run("--executor", "slurm", status=2).stderr
