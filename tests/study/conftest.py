import contextlib
import os
import signal

import pytest

from tests.study.answers import use_stand_ins
from tests.study.workbench import Workbench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    made = Workbench(tmp_path / "a study's $HOME")
    for name, value in made.environment.items():
        monkeypatch.setenv(name, value)
    use_stand_ins(monkeypatch.setattr)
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
