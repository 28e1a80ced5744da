import hashlib
from pathlib import Path

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import PRESETS, Origin, PicturePreprocessing

OURS = Origin("resnet50", "IMAGENET1K_V1", "resize=256")


@pytest.mark.parametrize(
    ("other", "conflicts"),
    [
        (OURS, False),
        (Origin(), False),
        (Origin("resnet18"), False),
        (Origin(weights="IMAGENET1K_V1"), False),
        (Origin(weights="0676ba61" + "0" * 56), False),
        (Origin(weights="f37072fd" + "0" * 56), True),
        (Origin(weights="IMAGENET1K_V2"), True),
        (Origin("resnet18", "IMAGENET1K_V1"), True),
        (Origin("resnet50", "IMAGENET1K_V1", "resize=232"), True),
    ],
)
def test_only_known_origins_conflict_and_only_in_what_both_state(other, conflicts):
    assert OURS.conflicts_with(other) is other.conflicts_with(OURS) is conflicts


def test_typed_origins_are_spelt_as_extraction_spells_them():
    typed = Origin.from_flags(None, "ResNet50_Weights.imagenet1k_v1", "crop=224  resize=256")
    assert typed == PRESETS["multi30k"].origin
    Path("w.pth").write_bytes(b"abc")
    assert Origin.from_flags("vit", "w.pth", "CLIP's") == Origin(
        "vit", hashlib.sha256(b"abc").hexdigest(), "CLIP's"
    )


def test_preprocessing_is_read_back_from_its_text():
    preprocessing = PicturePreprocessing(235, 224, "bicubic", (0.5, 0.25, 0.48145466), (1.0, 2.0, 3.0))
    assert PicturePreprocessing.parse(str(preprocessing)) == preprocessing


@pytest.mark.parametrize("text", ["crop=300", "size=3", "std=1,0,1", "mean=1", "resize=x", "resize=99999"])
def test_impossible_preprocessing_is_refused(text):
    with pytest.raises(InputError, match="Write it as 'resize=256 crop=224"):
        PicturePreprocessing.parse(text)
