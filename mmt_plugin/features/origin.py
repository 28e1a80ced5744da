"""Where features came from: the network, its weights, and how the pictures were prepared."""

import os
import re
from dataclasses import astuple, dataclass

from mmt_plugin.errors import InputError
from mmt_plugin.files import sha256_of

# The first digits of the SHA-256 of published weight files: a local copy of one is the same weights.
PUBLISHED_CHECKSUMS = {
    "f37072fd": ("resnet18", "IMAGENET1K_V1"),
    "b627a593": ("resnet34", "IMAGENET1K_V1"),
    "0676ba61": ("resnet50", "IMAGENET1K_V1"),
    "11ad3fa6": ("resnet50", "IMAGENET1K_V2"),
    "63fe2227": ("resnet101", "IMAGENET1K_V1"),
    "cd907fc2": ("resnet101", "IMAGENET1K_V2"),
    "394f9c45": ("resnet152", "IMAGENET1K_V1"),
    "f82ba261": ("resnet152", "IMAGENET1K_V2"),
    "7cdf4587": ("resnext50_32x4d", "IMAGENET1K_V1"),
    "1a0047aa": ("resnext50_32x4d", "IMAGENET1K_V2"),
    "8ba56ff5": ("resnext101_32x8d", "IMAGENET1K_V1"),
    "110c445d": ("resnext101_32x8d", "IMAGENET1K_V2"),
    "173b62eb": ("resnext101_64x4d", "IMAGENET1K_V1"),
    "95faca4d": ("wide_resnet50_2", "IMAGENET1K_V1"),
    "9ba9bcbe": ("wide_resnet50_2", "IMAGENET1K_V2"),
    "32ee1156": ("wide_resnet101_2", "IMAGENET1K_V1"),
    "d733dc28": ("wide_resnet101_2", "IMAGENET1K_V2"),
    "80c49dee": ("resnet18", "timm/resnet18.a1_in1k"),
    "773525d5": ("resnet50", "timm/resnet50.a1_in1k"),
}
RESNETS = tuple(dict.fromkeys(backbone for backbone, _ in PUBLISHED_CHECKSUMS.values()))
TORCHVISION_NAME = re.compile(r"(?:(\w+)_weights\.)?(imagenet1k_v\d+|default)", re.IGNORECASE)
INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "lanczos")
CROP_MODES = ("center", "squash", "border")
MAX_PICTURE_SIDE = 2048


def is_checksum(weights: str) -> bool:
    """Whether `weights` stands for a local file by its SHA-256."""
    return re.fullmatch(r"[0-9a-f]{64}", weights) is not None


@dataclass(frozen=True)
class Origin:
    """What a feature file says of its making. Other people's files often say nothing."""

    backbone: str | None = None
    weights: str | None = None
    preprocessing: str | None = None

    @classmethod
    def from_flags(cls, backbone: str | None, weights: str | None, preprocessing: str | None) -> "Origin":
        """An origin as a user types it, spelt as extraction would record it so that the two compare."""
        if weights and os.path.isfile(weights):
            weights = sha256_of(weights)
        elif match := TORCHVISION_NAME.fullmatch(weights or ""):
            backbone, weights = backbone or (match[1] and match[1].lower()), match[2].upper()
            if weights == "DEFAULT":
                raise InputError(
                    "torchvision's DEFAULT weights change. Give their name, such as IMAGENET1K_V2."
                )
        if preprocessing and re.match(r"(resize|crop|interpolation|mean|std|mode)=", preprocessing):
            preprocessing = str(PicturePreprocessing.parse(preprocessing))
        return cls(backbone, weights, preprocessing)

    @property
    def known(self) -> bool:
        return bool(self.weights)

    def canonical(self) -> "Origin":
        """The same origin, with a published file's checksum replaced by its name and backbone."""
        if self.weights and is_checksum(self.weights) and self.weights[:8] in PUBLISHED_CHECKSUMS:
            backbone, weights = PUBLISHED_CHECKSUMS[self.weights[:8]]
            return Origin(self.backbone or backbone, weights, self.preprocessing)
        return self

    def differs_from(self, other: "Origin") -> bool:
        """Whether they differ in a field that both state."""
        pairs = zip(astuple(self.canonical()), astuple(other.canonical()), strict=True)
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def conflicts_with(self, other: "Origin") -> bool:
        """Whether both are known, and differ in a field that both state."""
        return self.known and other.known and self.differs_from(other)

    def __str__(self) -> str:
        if not any(astuple(self)):
            return "unknown"
        weights = f"the weights {self.weights}" if self.weights else "unknown weights"
        preprocessing = f" ({self.preprocessing})" if self.preprocessing else ""
        return f"{self.backbone or 'a network'} with {weights}{preprocessing}"


@dataclass(frozen=True)
class PicturePreprocessing:
    """Scale the shorter side to `resize`, cut out the central square of `crop`, and normalise each colour.

    mode: timm's `crop_mode`. "squash" scales both sides to `resize`; "border" the longer one, and pads.
    """

    resize: int = 256
    crop: int = 224
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    mode: str = "center"

    def __post_init__(self) -> None:
        if not 32 <= self.crop <= self.resize <= MAX_PICTURE_SIDE:
            raise ValueError(f"it needs 32 <= crop <= resize <= {MAX_PICTURE_SIDE}")
        if self.interpolation not in INTERPOLATIONS:
            raise ValueError(f"the interpolation is one of {', '.join(INTERPOLATIONS)}")
        if self.mode not in CROP_MODES:
            raise ValueError(f"the mode is one of {', '.join(CROP_MODES)}")
        if len(self.mean) != 3 or len(self.std) != 3 or not all(value > 0 for value in self.std):
            raise ValueError("mean and std are three numbers each, and std is positive")

    def __str__(self) -> str:
        mean, std = (",".join(repr(float(value)) for value in values) for values in (self.mean, self.std))
        return (
            f"resize={self.resize} crop={self.crop} interpolation={self.interpolation} mean={mean} std={std}"
            + (f" mode={self.mode}" if self.mode != "center" else "")
        )

    @classmethod
    def parse(cls, text: str, own: "PicturePreprocessing | None" = None) -> "PicturePreprocessing":
        """Read what `str` writes. Settings that are left out are ImageNet's usual ones.

        own: the weights' settings, to take in their place. `resize` then keeps its ratio to `crop`.
        """
        usual = own or cls()
        try:
            given = {key: value for key, _, value in (word.partition("=") for word in text.split())}
            mean, std = (
                tuple(map(float, given.pop(name).split(","))) if name in given else getattr(usual, name)
                for name in ("mean", "std")
            )
            crop = int(given.pop("crop", usual.crop))
            resize = int(given.pop("resize", crop * own.resize // own.crop if own else usual.resize))
            interpolation = given.pop("interpolation", usual.interpolation)
            mode = given.pop("mode", usual.mode)
            if given:
                raise ValueError(f"{next(iter(given))!r} is no setting")
            return cls(resize, crop, interpolation, mean, std, mode)
        except ValueError as error:
            raise InputError(
                f"The preprocessing {text!r} can't be used: {error}. Write it as '{usual}'."
            ) from None


@dataclass(frozen=True)
class Preset:
    """A published set of features."""

    origin: Origin
    shapes: dict[str, tuple[int, ...]]
    grid: tuple[int, int]


PRESETS = {
    "multi30k": Preset(
        Origin("resnet50", "IMAGENET1K_V1", str(PicturePreprocessing())),
        shapes={"global": (2048,), "spatial": (196, 1024)},
        grid=(14, 14),
    )
}
