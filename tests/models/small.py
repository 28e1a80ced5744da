"""Untrained models and batches whose sizes all differ, so that a swapped axis fails."""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from fairseq.data import Dictionary, data_utils
from fairseq.models import ARCH_MODEL_REGISTRY, MODEL_DATACLASS_REGISTRY

import mmt_plugin.models  # noqa: F401
from mmt_plugin.compat.stock_models import mend_transformer_layers
from mmt_plugin.training.criterion import MultimodalCrossEntropy

PAD, EOS = 1, 2
SOURCE_WORDS, TARGET_WORDS, FEATURE_DIM, REGIONS = 19, 23, 13, 6
SIZES = {
    "encoder_embed_dim": 5,
    "decoder_embed_dim": 7,
    "encoder_hidden_size": 4,
    "decoder_hidden_size": 9,
    "attention_dim": 11,
    "shared_space_dim": 3,
    "dropout": 0.0,
}


TRANSFORMER_SIZES = {
    "encoder_embed_dim": 12,
    "decoder_embed_dim": 8,
    "encoder_ffn_embed_dim": 7,
    "decoder_ffn_embed_dim": 9,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 2,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "max_source_positions": 20,
    "max_target_positions": 21,
    "dropout": 0.0,
    "region_dropout": 0.0,
    "region_attention_dropout": 0.0,
}


def dictionary(size):
    words = Dictionary()
    while len(words) < size:
        words.add_symbol(f"w{len(words)}")
    return words


def small_task(joined=False):
    source, target = dictionary(TARGET_WORDS if joined else SOURCE_WORDS), dictionary(TARGET_WORDS)
    return SimpleNamespace(
        source_dictionary=source,
        target_dictionary=target,
        feature_dim=FEATURE_DIM,
        max_positions=lambda: (30, 2000),
    )


def small_model(arch, dtype=torch.float64, joined=False, **settings):
    torch.manual_seed(3)
    cfg = MODEL_DATACLASS_REGISTRY[arch]()
    vars(cfg).update((SIZES if arch.endswith("_gru") else TRANSFORMER_SIZES) | settings)
    for name in ("decoder_input_dim", "decoder_output_dim"):
        setattr(cfg, name, settings.get(name, cfg.decoder_embed_dim))
    model = ARCH_MODEL_REGISTRY[arch].build_model(cfg, small_task(joined))
    mend_transformer_layers(model)  # as the task does
    for parameter in model.parameters():
        if parameter.dim() == 1:
            torch.nn.init.normal_(parameter, std=0.3)
    return model.to(dtype)


def criterion(model, **settings):
    return MultimodalCrossEntropy(SimpleNamespace(target_dictionary=model.decoder.dictionary), **settings)


@dataclass
class Line:
    source: list
    target: list
    picture: int
    v: torch.Tensor | None
    a: torch.Tensor | None

    @property
    def previous(self):
        return [EOS, *self.target[:-1]]


def some_lines(pictures=(0, 1, -1, 1, 2), lengths=((3, 2), (6, 7), (1, 4), (4, 1), (4, 7))):
    """By default two lines share a picture, one has none, and the two sides sort differently."""
    random = torch.Generator().manual_seed(5)
    regions = torch.randn(max(pictures) + 2, REGIONS + 1, FEATURE_DIM, generator=random).half().double()

    def sentence(words, length):
        return [*torch.randint(3, words, (length - 1,), generator=random).tolist(), EOS]

    return [
        Line(
            sentence(SOURCE_WORDS, source),
            sentence(TARGET_WORDS, target),
            picture,
            *((regions[picture, 0], regions[picture, 1:]) if picture >= 0 else (None, None)),
        )
        for picture, (source, target) in zip(pictures, lengths, strict=False)
    ]


def batch_of(lines, left_pad=True, left_pad_target=False, device="cpu"):
    def padded(name, left):
        return data_utils.collate_tokens(
            [torch.tensor(getattr(line, name)) for line in lines], PAD, left_pad=left
        )

    def features(name, *shape):
        values = (getattr(line, name) for line in lines)
        return torch.stack([torch.zeros(shape) if value is None else value for value in values]).half()

    inputs = {
        "src_tokens": padded("source", left_pad),
        "src_lengths": torch.tensor([len(line.source) for line in lines]),
        "prev_output_tokens": padded("previous", left_pad_target),
        "pictures": torch.tensor([line.picture for line in lines]),
        "global_features": features("v", FEATURE_DIM),
        "spatial_features": features("a", REGIONS, FEATURE_DIM),
    }
    return {
        "net_input": {name: value.to(device) for name, value in inputs.items()},
        "target": padded("target", left_pad_target).to(device),
        "ntokens": sum(len(line.target) for line in lines),
        "nsentences": len(lines),
    }


def loss_and_gradients(model, batch, **settings):
    """As fairseq takes them: divided by the number of tokens."""
    loss, tokens, _ = criterion(model, **settings)(model, batch)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return loss / tokens, torch.autograd.grad(loss / tokens, trained)
