"""The examples with the real programs. They take minutes, so they run only when asked for."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from PIL import Image

from tests.examples.conftest import ROOT, write_program

pytestmark = pytest.mark.skipif(
    not os.environ.get("MMT_SLOW_TESTS"), reason="takes minutes: set MMT_SLOW_TESTS=1"
)


def shell(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def files_in(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with the wheel, links to this one's other packages, and no way to the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    source, venv = folder / "source", folder / "venv"
    shutil.copytree(ROOT / "mmt_plugin", source / "mmt_plugin")  # a build writes beside its source
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    uv = shell("bash", ROOT / "scripts/setup.sh", "--find", "uv").stdout.strip()
    shell(uv, "build", "--wheel", "--no-build-isolation", "--python", sys.executable, "-o", folder, source)
    shutil.rmtree(source)
    shell(uv, "venv", "--python", sys.executable, venv)
    shell(uv, "pip", "install", "--no-deps", "--no-cache", "--python", venv, *folder.glob("*.whl"))

    (packages,) = venv.glob("lib/*/site-packages")
    assert files_in(packages / "mmt_plugin") == files_in(ROOT / "mmt_plugin")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if package.name == "fairseq":  # it looks for `--user-dir mmt_plugin` beside its real folder
            shutil.copytree(package, packages / "fairseq", copy_function=os.symlink)
        elif "mmt_plugin" not in package.name and not (packages / package.name).exists():
            (packages / package.name).symlink_to(package)
    for program in Path(sysconfig.get_path("scripts")).glob("fairseq-*"):
        write_program(venv / "bin" / program.name, f'#!/bin/sh\nexec "{venv}/bin/python" "{program}" "$@"\n')
    return venv


@pytest.mark.parametrize("offline", [False, True], ids=["online", "offline"])
def test_the_quickstart_runs_on_the_wheel(installed, tmp_path, offline):
    environment = {**os.environ, "MMT_VENV": str(installed), "PYTHONPATH": ""}
    if offline:
        environment |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    for name in ("quickstart/*.*", "environment.sh"):
        for path in (ROOT / "examples").glob(name):
            write_program(tmp_path / path.relative_to(ROOT), path.read_text())
    result = shell("examples/quickstart/run.sh", "my work", cwd=tmp_path, env=environment)
    print(result.stderr, result.stdout)
    work = tmp_path / "my work"
    assert f"--user-dir {installed}/lib/" in (work / "logs/nmt_gru.log").read_text()

    untrained = "Going on with untrained ones" in result.stderr
    assert untrained or not offline
    rows = re.findall(r"^ *(\w+) .* (\d+)% +(\d+) *$", result.stdout, re.M)
    right, contrast = ({row[0]: int(row[column]) for row in rows} for column in (1, 2))
    for looking in ("selective_transformer", *right.keys() & {"doubly_attentive_gru"}):
        assert right[looking] >= 90 and contrast[looking] > 90
        assert f"{looking}: The model uses the picture" in result.stdout
    if "vagnet_gru" in right and not untrained:  # it learns nothing from untrained pooled features
        assert right["vagnet_gru"] >= right["nmt_gru"] + 20
    for blind in ("nmt_gru", *right.keys() & {"imagination_gru"}):
        assert 20 <= right[blind] <= 47 and contrast[blind] == 50
        assert f"{blind}: The model does not use the picture" in result.stdout
    assert Image.open(work / "attention.png").format == "PNG"

    # What the README's commands add: the plugin by its bare name, and `mmt score`.
    best = "runs/selective_transformer/checkpoint_best.pt"
    generate = (installed / "bin/fairseq-generate", "data-bin", "--user-dir", "mmt_plugin", "--path", best)
    (work / "out.txt").write_text(shell(*generate, "--beam", 1, cwd=work, env=environment).stdout)
    reference = "data-bin/references/test.de"
    score = (installed / "bin/mmt", "score", "out.txt", "--reference", reference, "--language", "de")
    scores = json.loads(shell(*score, "--no-meteor", "--json", cwd=work, env=environment).stdout)
    assert scores["systems"][0]["bleu"] >= 90


def test_the_recipes_go_from_text_to_scores(real_recipes, dataset, tmp_path):
    recipes = real_recipes
    recipes("get_text.sh", dataset)
    (tmp_path / "pictures").mkdir()
    for listed in recipes.work.glob("all/*.images"):
        for number, name in enumerate(listed.read_text().split()):
            Image.new("RGB", (32, 32), (30 * number, 0, 0)).save(tmp_path / "pictures" / name)
    for language in ("en", "fr"):
        rows = [
            " ".join([word, *(str((row + 1) * column % 11 - 5) for column in range(300))])
            for row, word in enumerate(["Train", language, *"0123456"])
        ]
        (tmp_path / language).write_text("\n".join(rows) + "\n")
        recipes("get_vectors.sh", language, language)
    recipes("binarise.sh", "all/en-fr")
    recipes("embeddings.sh", "all/en-fr", "abtt")
    untrained = ("--backbone", "resnet18", "--weights", "random:1")
    recipes("features.sh", "all", "pictures", *untrained, MMT_SPLITS="train valid mscoco")

    recipes("train.sh", "all/en-fr", "vagnet_gru", "abtt", "--max-epoch", 1)
    recipes("train_transformer.sh", "all/en-fr", "abtt", "--max-epoch", 1)
    recipes("train_distributed.sh", 2, "all/en-fr", "imagination_gru", "abtt", "--max-epoch", 1, "--cpu")
    recipes("binarise.sh", "all/en-cs-bpe")
    recipes("train.sh", "all/en-cs-bpe", "selective_transformer", "random", "--max-epoch", 1)
    scored = recipes(
        "generate.sh", "all/en-cs-bpe", "selective_transformer-random", "valid", "--max-len-b", 5
    )
    assert "BLEU" in scored.stdout
    runs = [
        ("vagnet_gru-abtt", "mscoco", 2),
        ("transformer-abtt", "test2017", 4),
        ("imagination_gru-abtt-x2", "test2017", 4),
    ]
    for run, split, lines in runs:
        assert "BLEU" in recipes("generate.sh", "all/en-fr", run, split, "--max-len-b", 5).stdout
        output = (recipes.work / "all/en-fr/runs" / run / f"{split}.out").read_text()
        assert sorted(re.findall(r"^H-(\d+)", output, re.M)) == [str(line) for line in range(lines)]
        assert "T-1\t<<unk>> fr 1" in output
