"""The two families of models, each with its stock baseline and the cost of its equations."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Family:
    """operations: multiplications in the large products of a sentence's forward pass, given the architecture,
    the mean lengths of the source and the target, and the size of the dictionary.
    """

    architectures: tuple[str, ...]
    stock: str  # the --arch of the baseline, which has the same size
    stock_flags: str
    regions: tuple[int, int]
    operations: Callable[[str, float, float, int], float]

    def baseline(self, data: Path) -> list[str]:
        joined = len({path.read_bytes() for path in data.glob("dict.*.txt")}) == 1
        flags = f"--arch {self.stock} {self.stock_flags} --dropout 0.3 --optimizer adam".split()
        shared = ["--share-all-embeddings"] if joined and self.stock == "transformer" else []
        return [*flags, *shared, "--required-batch-size-multiple", "1"]


def _gru_operations(arch: str, source: float, target: float, words: int) -> float:
    embed, hidden, (regions, channels) = 300, 256, GRUS.regions
    a_source_token = 2 * 3 * hidden * (embed + hidden) + 2 * hidden * hidden
    a_target_token = (
        3 * hidden * (embed + 4 * hidden) + hidden * hidden + embed * (3 * hidden + embed + words)
    )
    operations = a_source_token * source + a_target_token * target
    if arch == "doubly_attentive_gru":
        operations += target * (channels * (3 * hidden + embed) + hidden * hidden)
        operations += 2 / 3 * regions * channels * (hidden + target)  # the features need no gradient
    return operations


def _transformer_operations(arch: str, source: float, target: float, words: int) -> float:
    width, (regions, channels) = 128, TRANSFORMERS.regions
    # A layer has 8 maps of width x width for a token; attention to the source adds 2 for each side.
    operations = 4 * 10 * width**2 * (source + target) + target * width * words
    if arch == "gated_transformer":
        operations += 2 * width**2 * source + 2048 * width
    if arch == "selective_transformer":
        operations += source * (4 * width**2 + 2 * width * channels + 4 / 3 * regions * channels)
    return operations


GRUS = Family(
    ("nmt_gru", "imagination_gru", "vagnet_gru", "doubly_attentive_gru"),
    "lstm",
    "--encoder-embed-dim 300 --decoder-embed-dim 300 --decoder-out-embed-dim 300 --encoder-hidden-size 256 "
    "--decoder-hidden-size 256 --encoder-bidirectional --share-decoder-input-output-embed --lr 4e-4 "
    "--clip-norm 1 --batch-size 64",
    (196, 1024),
    _gru_operations,
)
TRANSFORMERS = Family(
    ("nmt_transformer", "gated_transformer", "selective_transformer"),
    "transformer",
    "--encoder-layers 4 --decoder-layers 4 --encoder-embed-dim 128 --decoder-embed-dim 128 "
    "--encoder-ffn-embed-dim 256 --decoder-ffn-embed-dim 256 --encoder-attention-heads 4 "
    "--decoder-attention-heads 4 --criterion label_smoothed_cross_entropy --label-smoothing 0.1 "
    "--adam-betas (0.9,0.98) --lr 0.005 --lr-scheduler inverse_sqrt --warmup-updates 2000 --max-tokens 4096",
    (196, 384),
    _transformer_operations,
)
FAMILY_OF = {arch: family for family in (GRUS, TRANSFORMERS) for arch in family.architectures}
