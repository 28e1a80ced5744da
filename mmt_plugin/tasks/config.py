"""The task's flags."""

from dataclasses import dataclass, field
from typing import Optional

from fairseq.dataclass import ChoiceEnum
from fairseq.tasks.translation import TranslationConfig

Precision = ChoiceEnum(["auto", "fp32", "bf16"])


@dataclass
class MultimodalTranslationConfig(TranslationConfig):
    image_features: Optional[str] = field(
        default=None, metadata={"help": "where the feature files are (default: {data}/{split}.features.h5)"}
    )
    allow_missing_images: bool = field(
        default=False, metadata={"help": "accept lines without a picture (default: as in training)"}
    )
    mask_source: Optional[str] = field(
        default=None,
        metadata={"help": "hide source words: colors, words:FILE, after:K or none (default: as in training)"},
    )
    visual_loss_weight: float = field(default=1.0, metadata={"help": "weight of the ranking loss"})
    average_epochs: int = field(
        default=1, metadata={"help": "validate and save the mean of the weights of this many last epochs"}
    )
    cpu_precision: Optional[Precision] = field(  # type: ignore[valid-type]
        default=None,
        metadata={
            "help": "precision of matrix multiplications on a CPU; auto is bf16 if the processor supports it "
            "(default: auto in training, fp32 in decoding)"
        },
    )
    stock_batches: bool = field(
        default=False, metadata={"help": "train on fairseq's own batches, the same ones every epoch"}
    )
    stock_generator: bool = field(
        default=False, metadata={"help": "use fairseq's beam search in place of our faster one"}
    )
    weights: Optional[str] = field(
        default=None,
        metadata={"help": "fairseq-interactive: the backbone's weights, if the checkpoint can't name them"},
    )
