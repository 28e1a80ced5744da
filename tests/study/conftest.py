import contextlib
import os
import signal

import pytest

from mmt_plugin.study.run import checks, machine
from tests.study.workbench import Workbench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    made = Workbench(tmp_path / "a study's $HOME")
    for name, value in made.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(machine, "search_path", lambda: os.environ["PATH"])
    monkeypatch.setattr(checks, "ask_fairseq", lambda commands: "")
    yield made
    for process in made.started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def run(mmt, bench):
    """Run the bench's study in this process, and check the exit status."""

    def run(*arguments, status=0):
        result = mmt("study", "run", bench.file, *arguments)
        assert result.exit_code == status, result.stderr
        return result

    return run
