import hashlib
import json
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision import models, transforms

from mmt_plugin.errors import InputError
from mmt_plugin.features.backbone import Backbone
from mmt_plugin.features.extract.hub import timm_name
from mmt_plugin.features.extract.weights import load_weights, preprocessing_for
from mmt_plugin.features.origin import PRESETS, PUBLISHED_CHECKSUMS, RESNETS, Origin, PicturePreprocessing

SMALL = PicturePreprocessing(40, 40)
TIMM_CONFIG = {
    "architecture": "resnet18",
    "pretrained_cfg": {
        "input_size": [3, 64, 64],
        "crop_pct": 0.95,
        "interpolation": "bicubic",
        "mean": [0.5, 0.4, 0.3],
        "std": [0.2, 0.3, 0.4],
    },
}


def plain_resnet(backbone):
    """torchvision's own network, with batch norms that do something."""
    torch.manual_seed(0)
    network = models.get_model(backbone).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for values in (layer.weight.data, layer.running_var):
                values.uniform_(0.5, 1)
            for values in (layer.bias.data, layer.running_mean):
                values.uniform_(-0.2, 0.2)
    return network


def assert_same_as_torchvision(ours, network, transform, picture):
    seen = {}
    hooks = [
        network.layer3.register_forward_hook(lambda *call: seen.update(spatial=call[2][0].flatten(1).T)),
        network.avgpool.register_forward_hook(lambda *call: seen.update({"global": call[2].flatten()})),
    ]
    with torch.no_grad():
        network(transform(picture)[None])
    for hook in hooks:
        hook.remove()
    for kind, values in ours.features([picture]).items():
        assert (values.dtype, values.shape[1:]) == (np.float16, ours.shapes[kind])
        np.testing.assert_allclose(values[0], seen[kind], rtol=1e-3, atol=1e-4 * float(seen[kind].max()))


@pytest.fixture(scope="module")
def resnet18():
    return plain_resnet("resnet18")


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


def test_a_torchvision_name_gives_its_features_and_multi30ks_origin(monkeypatch, scene, capsys):
    network, entry = plain_resnet("resnet50"), models.ResNet50_Weights.IMAGENET1K_V1

    def download(url, **options):
        print("Downloading")
        assert (url, options["weights_only"]) == (entry.url, True)
        return network.state_dict()

    monkeypatch.setattr(models._api, "load_state_dict_from_url", download)
    ours = Backbone.from_origin(Origin(weights="IMAGENET1K_V1"))
    preset = PRESETS["multi30k"]
    assert (ours.origin, ours.shapes, ours.grid) == (preset.origin, preset.shapes, preset.grid)
    assert_same_as_torchvision(ours, network, entry.transforms(), scene(0, (333, 501)))
    assert capsys.readouterr().out == ""

    entry = models.ResNet50_Weights.IMAGENET1K_V2
    newer = load_weights(None, "ResNet50_Weights.DEFAULT")
    assert (newer.name, preprocessing_for(newer, None).resize) == ("IMAGENET1K_V2", 232)


def test_a_failed_torchvision_download_names_the_address(monkeypatch):
    def download(url, **options):
        raise OSError("no route")

    monkeypatch.setattr(models._api, "load_state_dict_from_url", download)
    with pytest.raises(InputError, match=r"resnet18-f37072fd.pth can't be loaded \(no route\)"):
        load_weights("resnet18", "IMAGENET1K_V1")


def test_the_known_checksums_are_those_in_torchvisions_addresses():
    published = {
        entry.url[-12:-4]: (backbone, entry.name)
        for backbone in RESNETS
        for entry in models.get_model_weights(backbone)
    }
    assert published.items() <= PUBLISHED_CHECKSUMS.items()


def test_cached_hub_weights_work_offline_with_their_own_preprocessing(offline, resnet18, scene):
    cached = Path("cache/models--timm--resnet18.a1_in1k")
    folder = cached / "snapshots" / ("a" * 40)
    folder.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("a" * 40)
    (folder / "config.json").write_text(json.dumps(TIMM_CONFIG))
    save_file(resnet18.state_dict(), folder / "model.safetensors")
    ours = Backbone("resnet18")
    stated = "resize=67 crop=64 interpolation=bicubic mean=0.5,0.4,0.3 std=0.2,0.3,0.4"
    assert ours.origin == Origin("resnet18", "timm/resnet18.a1_in1k", stated)
    steps = [
        transforms.Resize(67, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(64),
        transforms.ToTensor(),
        transforms.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.4]),
    ]
    assert_same_as_torchvision(ours, resnet18, transforms.Compose(steps), scene(1, (101, 50)))
    assert str(preprocessing_for(load_weights(None, str(folder)), None)) == stated

    (folder / "config.json").write_text(json.dumps({**TIMM_CONFIG, "architecture": "resnetblur18"}))
    assert Backbone(weights=folder).origin.backbone == "resnetblur18"  # the same parameters, other arithmetic
    (folder / "config.json").write_text(json.dumps({"model_type": "vit"}))
    with pytest.raises(InputError, match=r"is a vit, which timm .* can't load. Give timm's copy"):
        Backbone(weights=folder, preprocessing=SMALL)


def test_a_hub_that_is_off_or_lacks_the_model_is_told_apart(offline, monkeypatch):
    class NotFound(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

    with pytest.raises(InputError, match=r"timm/resnet50.a1_in1k can't be downloaded.*--weights"):
        Backbone()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), NotFound) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        threading.Thread(target=server.handle_request, daemon=True).start()
        for port, message in (
            (server.server_port, "HTTP 404"),
            (deaf.getsockname()[1], "can't be downloaded"),
        ):
            monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, p=port: f"http://127.0.0.1:{p}/x")
            with pytest.raises(InputError, match=message):
                Backbone(weights="some/model")


def test_a_local_file_is_known_by_its_checksum(resnet18, scene):
    torch.save(
        {"state_dict": {f"module.{key}": value for key, value in resnet18.state_dict().items()}}, "w.pth"
    )
    ours = Backbone(weights=Path("w.pth"), preprocessing=SMALL)
    checksum = hashlib.sha256(Path("w.pth").read_bytes()).hexdigest()
    assert (ours.origin, ours.grid) == (Origin("resnet18", checksum, str(SMALL)), (3, 3))
    again = Backbone.from_origin(ours.origin, "w.pth")
    np.testing.assert_array_equal(again.features([scene(0)])["spatial"], ours.features([scene(0)])["spatial"])
    for weights, message in ((None, f"SHA-256 {checksum}"), ("random:1", f"{checksum}.*random:1")):
        with pytest.raises(InputError, match=message):
            Backbone.from_origin(ours.origin, weights)
    with pytest.raises(InputError, match="are for resnet18, not resnet50"):
        Backbone("resnet50", "w.pth")


def test_seeded_weights_depend_on_the_seed_alone():
    first, other = (
        Backbone("resnet18", f"random:{seed}", preprocessing=SMALL)._network.conv1.weight.detach()
        for seed in (0, 1)
    )
    # 0.5488135 is the first number of numpy's generator from the seed 0.
    assert float(first.flatten()[0]) == pytest.approx((2 * 0.5488135 - 1) * (6 / 147) ** 0.5, rel=1e-4)
    assert not torch.equal(first, other)


class RunsCode:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "sub/none.pth"}, "no such file"),
        ({"weights": "code.pth"}, "could run code"),
        ({"weights": "pointer.pth"}, "git lfs pull"),
        ({"weights": "other.pth"}, "is none of"),
        ({"weights": "."}, "holds no model.safetensors"),
        ({"backbone": "resnet-18"}, "Did you mean resnet18"),
        ({"backbone": "resnet18", "weights": "IMAGENET1K_V2"}, "Choose from IMAGENET1K_V1"),
        ({"backbone": "resnet18", "weights": "ResNet50_Weights.DEFAULT"}, "for resnet50, not resnet18"),
        ({"device": "abacus"}, "--device cpu"),
    ],
)
def test_wrong_weights_are_refused(arguments, message):
    Path("pointer.pth").write_text("version https://git-lfs.github.com/spec/v1\n")
    torch.save(RunsCode(), "code.pth")
    torch.save({"conv1.weight": torch.ones(3)}, "other.pth")
    with pytest.raises(InputError, match=message):
        Backbone(**arguments)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("origin", "message"), [(Origin(), "unknown.*--weights"), (Origin("ViT-B/32", "openai"), "only timm")]
)
def test_an_origin_that_gives_no_network_is_refused(origin, message):
    with pytest.raises(InputError, match=message):
        Backbone.from_origin(origin)


def test_transformers_parameters_get_timms_names():
    names = {
        "resnet.embedder.embedder.normalization.bias": "bn1.bias",
        "resnet.encoder.stages.2.layers.5.layer.1.convolution.weight": "layer3.5.conv2.weight",
        "resnet.encoder.stages.0.layers.0.shortcut.normalization.bias": "layer1.0.downsample.1.bias",
        "layer3.5.conv2.weight": "layer3.5.conv2.weight",
    }
    assert {name: timm_name(name) for name in names} == names


def test_torchvisions_oldest_files_are_not_called_damaged():
    with tarfile.open("resnet50-19c8e357.pth", "w") as archive:
        archive.addfile(tarfile.TarInfo("sys_info"))
    with pytest.raises(InputError, match=r"tar archive.*--weights IMAGENET1K_V1"):
        Backbone(weights="resnet50-19c8e357.pth")


def test_a_preprocessing_that_cannot_be_repeated_is_not_replaced_unasked():
    origin = Origin("resnet18", "random:1", "squashed to 224")
    with pytest.raises(InputError, match="'squashed to 224', can't be run here"):
        Backbone.from_origin(origin)
    assert Backbone.from_origin(origin, "random:1").preprocessing == PicturePreprocessing()
