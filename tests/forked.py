"""Runs fairseq's programs as the shell would, but forked from a server that has imported fairseq already."""

import functools
import importlib
import multiprocessing
import os
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PLUGIN = Path(__file__).parent.parent / "mmt_plugin"
TIMEOUT = 120


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def lines(self, letter="H"):
        """fairseq-generate's lines of one kind, by sentence, each split at its tabs and without its label."""
        found = re.findall(rf"^{letter}-(\d+)\t(.*)$", self.stdout, re.MULTILINE)
        return [rest.split("\t") for _, rest in sorted(found, key=lambda match: int(match[0]))]

    @property
    def translations(self):
        return [text for _, text in self.lines()]

    @property
    def scores(self):
        return [float(score) for score, _ in self.lines()]


@functools.cache
def _context():
    context = multiprocessing.get_context("forkserver")
    # The server finds modules only by the environment.
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(PLUGIN.parent), os.environ.get("PYTHONPATH")])
    )
    context.set_forkserver_preload(["tests.warm"])
    return context


def _child(program, arguments, folder, cwd, environment, prelude):
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(f"{folder}/{name}", os.O_RDWR), descriptor)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.update(environment)
    sys.argv = [f"fairseq-{program}", *arguments]
    multiprocessing.set_start_method("fork", force=True)
    try:
        exec(prelude, {})
        importlib.import_module(f"fairseq_cli.{program}").cli_main()
    except (Exception, KeyboardInterrupt):
        sys.excepthook(*sys.exc_info())
        sys.exit(1)


def run(program, *arguments, check=True, cwd=None, input="", env=None, prelude=""):
    """Run `fairseq-PROGRAM`, with the plugin unless it is `preprocess`. `prelude` is Python to run first."""
    arguments = [str(word) for word in arguments]
    if program != "preprocess" and "--user-dir" not in arguments:
        arguments += ["--user-dir", str(PLUGIN)]
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("stdin", input), ("stdout", ""), ("stderr", "")):
            Path(folder, name).write_text(content, encoding="utf-8")
        details = (program, arguments, folder, str(cwd or folder), env or {}, prelude)
        process = _context().Process(target=_child, args=details)
        process.start()
        process.join(TIMEOUT)
        process.kill()
        process.join()
        result = Result(process.exitcode, *(Path(folder, name).read_text() for name in ("stdout", "stderr")))
    assert not check or result.status == 0, result.output[-4000:]
    return result


def refusal(program, *arguments, **options):
    """The message with which a program stops, before any training or decoding and without a traceback."""
    result = run(program, *arguments, check=False, **options)
    assert result.status == 2, result.output[-4000:]
    assert "Traceback" not in result.output
    assert not result.lines()
    assert "end of epoch" not in result.output
    return result.stderr.rpartition("Error: ")[2]
