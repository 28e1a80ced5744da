import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent

# Stands in for a slow program: it records its arguments and writes the files that they name.
STAND_IN = """\
import json, os, sys
from pathlib import Path

words = [Path(sys.argv[0]).name, *sys.argv[1:]]
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps(words), file=calls)
flags = dict(zip(words, words[1:]))
outputs = [flags[flag] for flag in ("--output", "--report") if flag in flags]
if words[:2] == ["mmt", "prepare"]:
    splits = ["train", "valid", *(word.split("=")[0] for word in words if "=" in word)]
    stem = f"{outputs.pop()}/{{}}.{flags['-s']}-{flags['-t']}.{{}}.idx"
    outputs += [stem.format(split, flags[side]) for split in splits for side in ("-s", "-t")]
if "--save-dir" in flags:
    outputs += [f"{flags['--save-dir']}/checkpoint_{kind}.pt" for kind in ("best", "last")]
if "--destdir" in flags:
    pair = flags["--source-lang"], flags["--target-lang"]
    tests = [f"test{number or ''}" for number in range(flags["--testpref"].count(",") + 1)]
    for language in pair:
        outputs.append(f"{flags['--destdir']}/dict.{language}.txt")
        for split in ("train", "valid", *tests):
            stem = f"{flags['--destdir']}/{split}.{'-'.join(pair)}.{language}"
            outputs += [f"{stem}.bin", f"{stem}.idx"]
for output in map(Path, outputs):
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(" ".join(words))
sys.exit(int(os.environ.get("STATUS", 0)))
"""


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Recipes:
    """Runs the Multi30k recipes from a folder outside the checkout."""

    def __init__(self, folder, venv):
        self.folder = folder
        self.work = folder / "my work"
        self.environment = {
            **os.environ,
            "MMT_WORK": str(self.work),
            "MMT_VENV": str(venv),
            "CALLS": str(folder / "calls"),
            "no_proxy": "127.0.0.1",
        }

    def __call__(self, recipe, *arguments, status=0, **environment):
        command = [ROOT / "examples/multi30k" / recipe, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment | environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def calls(self):
        """The stand-ins' command lines since this was last called."""
        log = self.folder / "calls"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]


@pytest.fixture
def recipes(tmp_path):
    """The recipes, with stand-ins for mmt and fairseq's programs."""
    programs = tmp_path / "venv/bin"
    for name in ("mmt", "fairseq-preprocess", "fairseq-train", "fairseq-generate", "torchrun"):
        write_program(programs / f"{name}.source" / name, STAND_IN)
        write_program(programs / name, f'#!/bin/sh\nexec "{sys.executable}" -S "$0.source/{name}" "$@"\n')
    write_program(programs / "python3", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    return Recipes(tmp_path, programs.parent)


@pytest.fixture
def real_recipes(tmp_path):
    """The recipes, with this environment's programs."""
    return Recipes(tmp_path, sys.prefix)


@pytest.fixture
def dataset(tmp_path):
    """A small copy of Multi30k's repository. The line `train de 2` goes with the picture train2.jpg."""
    top = tmp_path / "data set"
    sizes = {"train": 7, "val": 3, "test_2016_flickr": 5, "test_2017_flickr": 4, "test_2017_mscoco": 2}
    files = {}
    for split, size in sizes.items():
        suffix = "#367178" if "mscoco" in split else ""
        files[f"task1/image_splits/{split}.txt"] = [f"{split}{line}.jpg{suffix}" for line in range(size)]
        for language in ("en", "de", "fr"):
            lines = [f"{split} {language} {line}" for line in range(size)]
            files[f"task1/tok/{split}.lc.norm.tok.{language}"] = lines
    files["task1/image_splits/test_2018_flickr.txt"] = ["2018.jpg"]
    files |= {f"task1/tok/test_2018_flickr.lc.norm.tok.{language}": ["2018"] for language in ("en", "cs")}
    for split in ("train", "val", "test_2016_flickr"):
        files[f"task1/tok/{split}.lc.norm.tok.cs"] = [f"{split} cs {line}" for line in range(sizes[split])]
    for number in range(1, 6):
        for language in ("en", "de"):
            files[f"task2/tok/train.lc.norm.tok.{number}.{language}"] = [f"caption {language} {number}"]
    for name, lines in files.items():
        (top / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "data" / name).write_text("\n".join(lines) + "\n")
    return top
