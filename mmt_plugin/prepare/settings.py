"""The options of `mmt prepare` that say how text becomes tokens, and how pictures become features."""

from dataclasses import asdict, dataclass
from typing import Annotated

from mmt_plugin.errors import InputError
from mmt_plugin.settings import Between, CommandSettings, OneOf, setting, settings_of

DEFAULT_WEIGHTS = "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"

Size = Annotated[int | None, Between(1, 1_000_000)]


@dataclass(frozen=True)
class TextSettings(CommandSettings):
    tokenizer: Annotated[str, OneOf("none", "moses")] = setting(
        "none", "moses normalises punctuation, splits it off and escapes it, as for Multi30k."
    )
    lowercase: bool = setting(False, "Put both languages in lower case.")
    pretokenized: bool = setting(False, "The text is tokenised already.")
    subwords: Size = setting(
        None, "The size of the SentencePiece model for both languages.", shown="sized to the corpus"
    )
    bpe: Size = setting(None, "Instead, learn N merges of subword-nmt's BPE for both languages.")
    words: Size = setting(
        None, "Instead, keep whole words: a dictionary of the N commonest for each language."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(sizes := [name for name in ("subwords", "bpe", "words") if getattr(self, name)]) > 1:
            raise InputError(f"--{sizes[0]} and --{sizes[1]} are two ways to split the text. Give one.")

    def flags(self) -> list[str]:
        """Those that are not at their default, as they are typed."""
        return [
            f"--{name}" if value is True else f"--{name} {value}"
            for name, value in asdict(self).items()
            if value != settings_of(TextSettings)[name].default
        ]


@dataclass(frozen=True)
class PictureSettings(CommandSettings):
    images: str | None = setting(None, "The folder of pictures, to extract features from.", "DIR")
    features: str | None = setting(
        None, "Instead, link feature files that exist, such as 'old-bin/{split}.features.h5'.", "TEMPLATE"
    )
    allow_missing_images: bool = setting(False, "Go on without the pictures that are missing or broken.")
    weights: str | None = setting(
        None, "timm/NAME, or as in `mmt features extract`.", "NAME", shown=DEFAULT_WEIGHTS
    )
    backbone: str | None = setting(None, "The network, where the weights do not say.", "NAME")
    preprocessing: str | None = setting(None, "Such as 'resize=256 crop=224'.", "TEXT", "the weights' own")
    kinds: Annotated[str, OneOf("both", "global", "spatial")] = setting(
        "both", "The features to store. global is far smaller, but not every model reads it."
    )
    batch_size: Annotated[int | None, Between(1, 4096)] = setting(
        None, "Pictures at a time.", shown="4 on a CPU, 64 on a GPU"
    )
    device: str | None = setting(None, "cpu, cuda or cuda:N.", "NAME", "cuda if there is one")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.images and self.features:
            raise InputError("--images extracts features, and --features names ones that exist. Give one.")
        for name in ("weights", "backbone", "preprocessing"):
            if getattr(self, name) and not self.images:
                raise InputError(f"--{name} is for extracting features. Give the pictures in --images.")
