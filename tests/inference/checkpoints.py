"""Checkpoints that are made from the toy's trained ones, since training more would take too long."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from tests.toy import Toy


def edited(checkpoint, path, change):
    """A copy of a checkpoint, after `change(state)`."""
    state = torch.load(checkpoint, weights_only=True)
    change(state)
    torch.save(state, path)
    return path


def rename(state, side, names):
    words = state["task_state"][f"{side}_dictionary"]["words"]
    words[:] = [names.get(word, word) for word in words]


def with_preprocessing(checkpoint, path, **settings):
    from mmt_plugin.text.preprocessing import Preprocessing

    plain = Preprocessing(**settings).to_plain()
    return edited(checkpoint, path, lambda state: state["task_state"].update(preprocessing=plain))


@dataclass
class Pictured:
    """The toy's test split with JPEGs, whose features an untrained ResNet-18 has extracted."""

    toy: Toy
    pictures: list[Path]
    checkpoints: dict[str, Path]

    @property
    def lines(self):
        pairs = zip(self.toy.text("test", "en"), self.pictures, strict=True)
        return [f"{text}\t{picture}" for text, picture in pairs]


def make_pictured(toy, trained, folder):
    from mmt_plugin.features.extract import extract_features
    from mmt_plugin.features.origin import PicturePreprocessing

    toy, random = toy.copy(folder / "toy"), np.random.default_rng(0)
    names = [f"picture {line % 6}.jpg" for line in range(len(toy.text("test", "en")))]
    for name in dict.fromkeys(names):
        blocks = Image.fromarray(random.integers(256, size=(3, 5, 3), dtype=np.uint8))
        blocks.resize((90, 54), Image.Resampling.NEAREST).save(toy.folder / name)
    (toy.folder / "test.images").write_text("\n".join(names) + "\n")
    file = extract_features(
        toy.folder,
        toy.folder / "test.images",
        toy.data / "test.features.h5",
        text=toy.folder / "test.en",
        backbone="resnet18",
        weights="random:1",
        preprocessing=PicturePreprocessing(resize=52, crop=48),
    )
    checkpoints = {
        name: edited(trained(name), folder / f"{name}.pt", lambda state: _widen(state, file))
        for name in ("doubly_attentive_gru", "vagnet_gru")
    }
    return Pictured(toy, [toy.folder / name for name in names], checkpoints)


def _widen(state, file):
    """Make the model read the file's features, through small random weights."""
    import mmt_plugin.inference  # noqa: F401, I001 (before fairseq, whose import it keeps quiet)
    from fairseq.models import ARCH_MODEL_REGISTRY

    from mmt_plugin.text.preprocessing import Preprocessing
    from mmt_plugin.checkpoint.record import Record
    from mmt_plugin.features.spec import FeatureSpec

    record, settings = Record.from_plain(state["task_state"], ""), state["cfg"]["model"]
    record.features, record.preprocessing = FeatureSpec.of(file, record.features.kind), Preprocessing()
    model = ARCH_MODEL_REGISTRY[settings["_name"]](
        Namespace(**settings), record.source_dictionary, record.target_dictionary, record.features.shape[-1]
    )
    random = torch.Generator().manual_seed(0)
    for name, wide in model.state_dict().items():
        old = state["model"][name]
        state["model"][name] = 0.03 * torch.randn(wide.shape, generator=random)
        state["model"][name][tuple(map(slice, old.shape))] = old
    state["task_state"] = record.to_plain()
