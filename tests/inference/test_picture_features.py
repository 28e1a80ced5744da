"""Computing new pictures' features as a checkpoint's training features were made."""

import shutil

import numpy as np
from PIL import Image

import mmt_plugin
from mmt_plugin.features.store import FeatureFile
from tests.inference.checkpoints import edited


def test_like_extracts_what_the_model_was_trained_on(mmt, pictured, text_only, tmp_path):
    folder, model = pictured.toy.folder, shutil.copy(pictured.checkpoints["vagnet_gru"], tmp_path)
    command = ["features", "extract", "--images", folder, "--list", folder / "test.images"]
    output = ["--output", tmp_path / "new.h5"]
    assert mmt(*command, *output, "--like", model).exit_code == 0
    new, old = FeatureFile(tmp_path / "new.h5"), FeatureFile(pictured.toy.data / "test.features.h5")
    assert (new.origin, new.kinds) == (old.origin, ("global",))
    np.testing.assert_array_equal(new.read("global", new.rows), old.read("global", old.rows))

    other = edited(
        model, tmp_path / "other.pt", lambda state: state["task_state"]["features"].update(shape=[9])
    )
    for flags, message in (
        ([model, *output, "--backbone", "resnet50"], "Leave out --backbone"),
        ([model, *output, "--weights", "random:2"], "Give the same weights"),
        ([other, *output], "trained on `global` features of size 9"),
        ([text_only, *output], "trained without pictures"),
        ([model, "--output", model], "also an input"),
    ):
        result = mmt(*command, "--like", *flags)
        assert result.exit_code == 2 and message in result.stderr


def test_a_region_is_translated_and_plotted_as_a_file_of_its_own_would_be(pictured, tmp_path):
    whole = pictured.pictures[0]
    Image.open(whole).crop((10, 5, 50, 35)).save(tmp_path / "cut.png")
    pictures = [f"{whole}#xywh=10,5,40,30", tmp_path / "cut.png", whole]
    model = mmt_plugin.load(pictured.checkpoints["doubly_attentive_gru"])
    region, cut, other = (model.translate_all(["a dog"], [p], attention=True)[0] for p in pictures)
    assert region.score == cut.score != other.score
    np.testing.assert_array_equal(region.attention.pixels, cut.attention.pixels)
