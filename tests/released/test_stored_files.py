"""What users stored with a release opens, whole, in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest

import mmt_plugin
from mmt_plugin.embeddings.initial import initial_vectors
from mmt_plugin.embeddings.reading import read_vectors
from mmt_plugin.features.backbone import Backbone
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.study.report.writing import write_report
from mmt_plugin.study.run import run_study
from tests.forked import run
from tests.released.make_files import ANOTHER_EPOCH, EPOCHS, training_flags
from tests.toy import ARCHITECTURES, LINES

CHECKPOINTS = {arch: f"{arch}/checkpoint_last.pt" for arch in ARCHITECTURES} | {"export": "export.pt"}


def assert_translates(checkpoint, beam, expected):
    model = mmt_plugin.load(checkpoint, pretokenized=True, device="cpu")
    sentences = Path("test.en").read_text().splitlines()
    found = model.translate_all(sentences, image_features="data-bin/test.features.h5", beam=beam)
    assert [translation.text for translation in found] == expected["translations"]
    assert [translation.score for translation in found] == pytest.approx(expected["scores"], abs=1e-4)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_translates_as_it_did(released, name):
    for beam in (1, 3):
        assert_translates(CHECKPOINTS[name], beam, released[name][f"beam {beam}"])


@pytest.mark.fairseq_version
@pytest.mark.parametrize("name", ["doubly_attentive_gru", "export"])
def test_fairseq_generate_translates_as_it_did(released, name):
    result = run("generate", "data-bin", "--path", CHECKPOINTS[name], "--beam", 3, "--cpu", cwd=Path.cwd())
    assert result.translations == released[name]["beam 3"]["translations"]


@pytest.mark.fairseq_version
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_run_goes_on_as_it_would_have(released, arch):
    run("train", *training_flags(arch), *ANOTHER_EPOCH, "--cpu", cwd=Path.cwd())
    assert_translates(CHECKPOINTS[arch], 1, released[arch]["after another epoch"])
    history = json.loads(Path(arch, "history.json").read_text())["validations"]
    assert [entry["epoch"] for entry in history] == [EPOCHS // 2, EPOCHS, EPOCHS + 1]


def test_feature_files_give_their_features_and_their_origin(released):
    imported = FeatureFile("data-bin/test.features.h5")
    for kind in ("global", "spatial"):
        assert np.array_equal(imported.read(kind, imported.rows), np.load(f"test.{kind}.npy"))
    assert len(imported.lengths) == LINES["test"]

    extracted = FeatureFile("extracted.features.h5")
    again = Backbone.from_origin(extracted.origin).features(["picture.png"])["global"]
    assert np.allclose(again, extracted.read("global", extracted.rows), rtol=1e-2, atol=1e-2)


def test_a_prepared_vector_file_is_used_as_it_is(released):
    rows = [line.split() for line in Path("prepared.de.vec").read_text().splitlines()[1:]]
    words, vectors = read_vectors("prepared.de.vec")
    assert list(words) == [row[0] for row in rows]
    assert np.allclose(vectors, np.array([row[1:] for row in rows], dtype=float))
    assert np.array_equal(initial_vectors("prepared.de.vec", words[1:], [1] * len(words[1:]), 14), vectors)


def test_a_finished_study_reports_and_trains_nothing_again(released):
    def trained():
        paths = [*Path("study").rglob("*.pt"), *Path("study").rglob("*.vec")]
        return {path: path.stat().st_mtime_ns for path in paths}

    rows = write_report("study").data["rows"]
    assert [row["mean"] for row in rows] == pytest.approx([row["mean"] for row in released["study"]])

    before = trained()
    result = run_study("study.yaml", jobs=2)
    assert trained() == before
    assert [cell.failures for cell in result.cells] == [[]] * 3
    assert result.folder.samefile("study")
    scores = [cell.scores["test"]["bleu"] for cell in result.cells]
    assert sorted(scores) == sorted(row["mean"] for row in released["study"] if row["metric"] == "bleu")
