import os
import signal
import subprocess
import sys

from filelock import FileLock

from mmt_plugin.files import atomic_path, write_text

WRITER = """
import sys
from mmt_plugin.files import atomic_path

with atomic_path(sys.argv[1]) as temporary:
    temporary.write_text("half")
    print(temporary, flush=True)
    input()
"""


def test_the_next_write_clears_a_killed_run_s_files_but_not_a_live_one_s(tmp_path):
    (tmp_path / ".mmt-notes.tmp").mkdir()
    command = [sys.executable, "-c", WRITER, tmp_path / "large"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        temporary = writer.stdout.readline().strip()
        write_text(tmp_path / "other", "")
        assert os.path.getsize(temporary) == 4
        writer.kill()
        assert writer.wait() == -signal.SIGKILL
    assert os.path.exists(temporary)
    write_text(tmp_path / "other", "")
    assert sorted(os.listdir(tmp_path)) == [".mmt-notes.tmp", "other"]


def test_without_locks_writing_works_and_nothing_is_cleared(tmp_path, monkeypatch):
    def acquire(*arguments, **options):
        raise NotImplementedError

    monkeypatch.setattr(FileLock, "acquire", acquire)
    with atomic_path(tmp_path / "a") as temporary:
        temporary.write_text("a")
        write_text(tmp_path / "b", "b")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["a", "b"]
