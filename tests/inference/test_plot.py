from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import mmt_plugin
from mmt_plugin.features.extract.pictures import crop_picture, open_picture
from mmt_plugin.features.origin import PicturePreprocessing
from mmt_plugin.inference.plot import attention_figure, spotlight


def texts_in(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def translated(pictured, arch):
    translator = mmt_plugin.load(pictured.checkpoints[arch])
    return translator.translate_all(["a cat there"], pictured.pictures[:1], attention=True, max_length=5)[0]


def test_the_light_falls_on_the_attended_region():
    pixels, weights = np.full((40, 60, 3), 250, dtype=np.uint8), np.zeros(6, dtype=np.float32)
    weights[2] = 1
    centres = spotlight(pixels, weights, (2, 3))[10::20, 10::20, 0]
    assert (centres > 240).tolist() == [[False, False, True], [False, False, False]]
    assert (np.sort(centres, axis=None)[:-1] < 100).all()
    assert (spotlight(pixels, weights * 0 + 1 / 6, (2, 3)) == pixels).all()


def test_each_word_gets_its_attention_over_the_crop_that_the_backbone_saw(pictured):
    translation = translated(pictured, "doubly_attentive_gru")
    attention, words = translation.attention, len(translation.tokens)
    crop = crop_picture(open_picture(pictured.pictures[0]), PicturePreprocessing(resize=52, crop=48))
    assert attention.regions.shape == (words + 1, 9)
    assert attention.regions.sum(1) == pytest.approx(1)
    shown = [
        axes.images[0].get_array() for axes in attention_figure(translation, attention).axes if axes.images
    ]
    expected = [crop, *(spotlight(crop, weights, (3, 3)) for weights in attention.regions[:-1])]
    np.testing.assert_array_equal(shown, expected)


def test_the_words_that_the_picture_picked_are_bars(pictured):
    translation = translated(pictured, "vagnet_gru")
    bars = attention_figure(translation, translation.attention).axes[0].patches
    assert [bar.get_height() for bar in bars] == pytest.approx(translation.attention.grounding)
    assert (len(bars), translation.attention.grounding.sum()) == (4, pytest.approx(1))


def test_a_transformer_shows_its_gate_and_each_source_words_attention(toy, trained):
    model = mmt_plugin.load(trained("selective_transformer"), pretokenized=True)
    features = toy.data / "test.features.h5"
    translation = model.translate_all(toy.text("test", "en"), image_features=features, attention=True)[0]
    attention, words = translation.attention, len(translation.source_tokens)
    assert attention.source_regions.sum(1) == pytest.approx(np.ones(words + 1))
    bars, _, _, *panels = attention_figure(translation, attention).axes
    assert [bar.get_height() for bar in bars.patches] == pytest.approx(attention.gate)
    blank = np.full((64, 96, 3), 235, np.uint8)
    expected = [spotlight(blank, weights, (2, 3)) for weights in attention.source_regions[:words]]
    np.testing.assert_array_equal([axes.images[0].get_array() for axes in panels], expected)


def test_labels_stay_text(mmt, text_only, tmp_path):
    text = r"$a^$ $\frac$ 🐶 <b>&amp; " + "\x01"
    for name in ("plot.svg", "plot.png"):
        result = mmt(
            "translate", "--checkpoint", text_only, "--pretokenized", text, "--plot", tmp_path / name
        )
        assert result.exit_code == 0
    assert {"$a^$", r"$\frac$", "🐶", "<b>&"} <= set(texts_in(tmp_path / "plot.svg"))
    assert "lacks some characters" in result.stderr
    assert Image.open(tmp_path / "plot.png").format == "PNG"


def test_each_line_gets_a_plot_and_a_long_one_its_beginning(mmt, text_only, tmp_path):
    flags = ["--checkpoint", text_only, "--plot", tmp_path / "a.svg"]
    result = mmt("translate", *flags, "--input", "-", input="a cat\n\n" + "dog " * 2000)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-1.svg", "a-3.svg"]
    assert "katze" in texts_in(tmp_path / "a-1.svg")
    assert texts_in(tmp_path / "a-3.svg").count("dog") == 60
    assert "only the first 60 tokens" in result.stderr
    result = mmt("translate", *flags, "")
    assert result.exit_code == 2
    assert "nothing to draw" in result.stderr
