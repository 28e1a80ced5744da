"""A folder with a small corpus, a study file and stand-ins for the programs."""

import json
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import yaml

from tests.conftest import ROOT

STUDY = {
    "format_version": 1,
    "output": "out",
    "data": {"train": "data/train", "valid": "data/valid"},
    "tests": ["data/test"],
    "vectors": {"mine": {"files": {"en": "en.vec", "de": "de.vec"}}},
    "scoring": {"no-meteor": True},
    "grid": {"pairs": ["en-de"], "architectures": ["nmt_gru"], "vectors": ["mine"]},
}
RANDOM_CELL, ABTT_CELL = "en-de.nmt_gru.random.seed-1", "en-de.nmt_gru.mine.abtt.seed-1"

# Runners and Slurm jobs in other processes must find the stand-ins before this environment's programs too.
_SITECUSTOMIZE = "from tests.study.answers import use_stand_ins; use_stand_ins()"


class Workbench:
    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "study.yaml"
        self.output = folder / "out"
        self.control = folder / "control"
        self.programs = folder / "bin"
        self.started = []
        for made in (self.control, self.programs, folder / "data"):
            made.mkdir(parents=True)
        source = (Path(__file__).parent / "stand_in.py").read_text()
        for name in ("fairseq-preprocess", "fairseq-train", "fairseq-generate", "mmt"):
            self.add_program(name, f"#!{sys.executable} -SE\n{source}")
        for split, lines in (("train", 90), ("valid", 5), ("test", 40), ("other", 7)):
            for language in ("en", "de"):
                draw = random.Random(split)
                words = [
                    [f"{language}{int(draw.paretovariate(0.5))}" for _ in range(9)] for _ in range(lines)
                ]
                self.write(f"data/{split}.{language}", "".join(" ".join(line) + "\n" for line in words))
        for name in ("en.vec", "de.vec", "corpus.txt"):
            self.write(name, f"{name}\n")
        self.write("bin/sitecustomize.py", _SITECUSTOMIZE)
        self.describe()

    @property
    def environment(self):
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        return {
            "STAND_IN": str(self.control),
            "PATH": path,
            "PYTHONPATH": os.pathsep.join([str(self.programs), str(ROOT)]),
        }

    def add_program(self, name, source):
        (self.programs / name).write_text(source)
        (self.programs / name).chmod(0o755)

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode())

    def add_features(self):
        import h5py
        import numpy as np

        for split in ("train", "valid", "test"):
            lines = (self.folder / f"data/{split}.en").read_text().count("\n")
            with h5py.File(self.folder / f"data/{split}.h5", "w") as file:
                file["global"] = np.ones((lines, 3), np.float16)
        return STUDY["data"] | {"features": "data/{split}.h5"}

    def describe(self, grid=(), **sections):
        """Write the study file, with these sections in the place of the usual ones. None drops one."""
        grid = grid if isinstance(grid, list) else STUDY["grid"] | dict(grid)
        given = {
            key: value for key, value in (STUDY | {"grid": grid} | sections).items() if value is not None
        }
        self.file.write_text(yaml.safe_dump(given, sort_keys=False))

    def steer(self, name, text=None):
        path = self.control / name
        if text is None:
            path.unlink()
        else:
            (self.control / "new").write_text(text)
            (self.control / "new").replace(path)

    def calls(self, event="start"):
        path = self.control / "calls"
        entries = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [entry for entry in entries if event in (None, entry["event"])]

    def ran(self):
        """The programs that were started since this was last asked."""
        lines = [" ".join(call["words"]).replace("embeddings train", "pretrain") for call in self.calls()]
        names = [re.sub("^(fairseq-|mmt (embeddings )?)", "", line).split()[0] for line in lines]
        (self.control / "calls").unlink(missing_ok=True)
        return names

    def start(self, *arguments):
        """Start a runner in a process group of its own."""
        process = subprocess.Popen(
            [sys.executable, "-m", "mmt_plugin", "study", "run", self.file, "--json", *arguments],
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def wait_until_held(self, count=1):
        wait_until(lambda: len(self.calls("holding")) >= count)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def scores_of(stdout):
    return {cell["name"]: cell["scores"] for cell in json.loads(stdout)["cells"]}
