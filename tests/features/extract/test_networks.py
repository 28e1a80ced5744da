"""Networks other than torchvision's ResNets, against timm's documented way of getting their features."""

import json
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from mmt_plugin.errors import InputError
from mmt_plugin.features.backbone import Backbone
from mmt_plugin.features.extract.pictures import crop_picture
from mmt_plugin.features.origin import Origin, PicturePreprocessing
from mmt_plugin.features.store import FeatureFile

SETTINGS = {
    "input_size": [3, 64, 64],
    "crop_pct": 0.9,
    "interpolation": "bicubic",
    "mean": [0.5, 0.4, 0.3],
    "std": [0.2, 0.3, 0.4],
}
TINY_VIT = {"embed_dim": 12, "depth": 2, "num_heads": 2}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


def publish(name, arguments, built_as=None):
    """Put a small model into the hub's cache as timm/NAME. Returns the model and its folder."""
    architecture = name.partition(".")[0]
    torch.manual_seed(0)
    overlay = {"input_size": SETTINGS["input_size"]}
    model = timm.create_model(
        built_as or architecture, num_classes=7, pretrained_cfg_overlay=overlay, **arguments
    ).eval()
    for values in model.parameters():
        values.data += torch.randn_like(values) * 0.2
    cached = Path(f"cache/models--timm--{name}")
    folder = cached / "snapshots" / ("a" * 40)
    folder.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("a" * 40)
    config = {"architecture": architecture, "num_classes": 7, "model_args": arguments}
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": SETTINGS}))
    save_file(model.state_dict(), folder / "model.safetensors")
    return model, folder


def assert_same_as_timm(ours, model, regions_of, picture, settings=SETTINGS):
    with torch.no_grad():
        unpooled = model.forward_features(timm.data.create_transform(**settings)(picture)[None])
        expected = {"global": model.forward_head(unpooled, pre_logits=True), "spatial": regions_of(unpooled)}
    for kind, values in ours.features([picture]).items():
        assert values.shape[1:] == ours.shapes[kind]
        np.testing.assert_allclose(values, expected[kind], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "arguments", "regions_of", "grid"),
    [
        ("vit_small_patch16_224.augreg_in21k_ft_in1k", TINY_VIT, lambda x: x[:, 1:], (4, 4)),
        ("vit_small_patch14_reg4_dinov2.lvd142m", TINY_VIT | {"patch_size": 8}, lambda x: x[:, 5:], (8, 8)),
        (
            "swin_tiny_patch4_window7_224.ms_in1k",
            {"embed_dim": 6, "depths": [2, 2], "num_heads": [2, 3], "window_size": 4},
            lambda x: x.flatten(1, 2),
            (8, 8),
        ),
        (
            "convnext_tiny.fb_in1k",
            {"dims": [4, 6, 8, 10], "depths": [1, 1, 1, 1]},
            lambda x: x.flatten(2).mT,
            (2, 2),
        ),
    ],
)
def test_features_are_timms(scene, name, arguments, regions_of, grid):
    model, _ = publish(name, arguments)
    ours = Backbone(weights=f"timm/{name}")
    stated = "resize=71 crop=64 interpolation=bicubic mean=0.5,0.4,0.3 std=0.2,0.3,0.4"
    assert (ours.origin, ours.grid) == (Origin(name.partition(".")[0], f"timm/{name}", stated), grid)
    assert_same_as_timm(Backbone.from_origin(ours.origin), model, regions_of, scene(0, (150, 90)))


def test_clip_with_quickgelu_runs_as_such_from_the_file_that_it_shares(scene):
    model, _ = publish("vit_base_patch16_clip_224.openai", TINY_VIT, "vit_base_patch16_clip_quickgelu_224")
    ours = Backbone(weights="vit_base_patch16_clip_quickgelu_224.openai")
    assert ours.origin.weights == "timm/vit_base_patch16_clip_quickgelu_224.openai"
    assert_same_as_timm(ours, model, lambda x: x[:, 1:], scene(0))


def test_another_crop_keeps_the_weights_colours_and_resizes_the_positions(scene):
    model, _ = publish("vit_small_patch16_224.augreg_in21k_ft_in1k", TINY_VIT)
    ours = Backbone("vit_small_patch16_224", preprocessing="crop=48")
    assert ours.origin.weights == "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
    model.set_input_size(48)
    assert_same_as_timm(ours, model, lambda x: x[:, 1:], scene(0), SETTINGS | {"input_size": [3, 48, 48]})


@pytest.mark.parametrize("mode", ["squash", "border"])
@pytest.mark.parametrize("size", [(150, 91), (33, 70)])
def test_timms_other_ways_to_crop(scene, mode, size):
    theirs = timm.data.create_transform(**SETTINGS, crop_mode=mode, normalize=False)(scene(0, size))
    ours = PicturePreprocessing(71, 64, "bicubic", (0.5, 0.4, 0.3), mode=mode)
    assert PicturePreprocessing.parse(str(ours)) == ours
    np.testing.assert_array_equal(crop_picture(scene(0, size), ours), theirs.permute(1, 2, 0))


def test_a_bare_file_needs_its_architecture_and_all_its_parameters(scene, caplog):
    model = timm.create_model("test_vit", num_classes=3).eval()
    torch.save(parameters := model.state_dict(), "w.pth")
    with pytest.raises(InputError, match="give its architecture in --backbone"):
        Backbone(weights="w.pth")
    ours = Backbone("test_vit", "w.pth")
    assert "does not say how to prepare pictures" in caplog.text
    again, settings = Backbone.from_origin(ours.origin, "w.pth"), timm.data.resolve_model_data_config(model)
    assert_same_as_timm(again, model, lambda x: x[:, 1:], scene(0), settings)
    del parameters["blocks.1.mlp.fc1.weight"]
    torch.save(parameters, "w.pth")
    with pytest.raises(InputError, match=r"w.pth do not fit test_vit"):
        Backbone("test_vit", "w.pth")


def test_a_seeded_vit_depends_on_its_seed_and_the_picture_alone(mmt, scene):
    scene(0).save("0.png")
    scene(1).save("1.png")
    Path("list").write_text("0.png\n1.png\n")
    flags = ["--backbone", "test_vit", "--weights", "random:1", "--preprocessing", "crop=48"]
    result = mmt("features", "extract", "--images", ".", "--list", "list", "--output", "out.h5", *flags)
    assert result.stdout.endswith("global 64, spatial 9 x 64.\n")
    file, state = FeatureFile("out.h5"), torch.manual_seed(5).get_state()
    again = Backbone.from_origin(file.origin).features(["0.png", "1.png"])["global"]
    assert torch.equal(torch.get_rng_state(), state)
    np.testing.assert_array_equal(file.read("global", [0, 1]), again)
    other = Backbone("test_vit", "random:2", preprocessing="crop=48").features(["0.png"])["global"]
    assert (
        file.grid == (3, 3) and abs(again[0] - again[1]).max() > 0.1 and abs(again[0] - other[0]).max() > 0.1
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"weights": "timm/vit_smal_patch16_224.dino"},
            "no weights.*Did you mean vit_small_patch16_224.dino",
        ),
        ({"weights": "timm/vit_small_patch16_224.dino"}, "can't be downloaded.*Go online"),
        (
            {"weights": "timm/fastvit_mci0.apple_mclip"},
            "can't be loaded.*Go online",
        ),  # timm fetches it itself
        ({"weights": "timm/rdnet_tiny.nv_in1k", "backbone": "test_vit"}, "for rdnet_tiny, not test_vit"),
        ({"backbone": "test_vit", "weights": "random:1", "preprocessing": "mode=fit"}, "center, squash"),
    ],
)
def test_wrong_names_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Backbone(**arguments)
