"""`nmt_transformer` against fairseq's own model, and the two fusions against their equations."""

import math
from argparse import Namespace

import pytest
import torch
from fairseq.models.transformer import TransformerDecoderBase, TransformerModel
from fairseq.sequence_generator import SequenceGenerator
from torch import sigmoid, softmax
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from mmt_plugin.compat.stock_models import mend_transformer_layers
from mmt_plugin.errors import InputError
from mmt_plugin.models.nmt_transformer import NmtTransformer
from mmt_plugin.training.criterion import Objective
from tests.models.small import (
    PAD,
    TARGET_WORDS,
    TRANSFORMER_SIZES,
    batch_of,
    criterion,
    loss_and_gradients,
    small_model,
    small_task,
    some_lines,
)
from tests.toy import TRANSFORMERS

FLAGS = {
    "plain": {},
    "joined": {"joined": True, "decoder_embed_dim": 12, "decoder_output_dim": 12},
    "pre-norm": {
        "encoder_normalize_before": True,
        "decoder_normalize_before": True,
        "layernorm_embedding": True,
        "encoder_learned_pos": True,
        "decoder_learned_pos": True,
        "activation_fn": "gelu",
        "share_decoder_input_output_embed": True,
    },
    "bare": {"no_token_positional_embeddings": True, "no_scale_embedding": True, "decoder_output_dim": 5},
    "on fairseq's code": {"no_cross_attention": True, "cross_self_attention": True, "decoder_embed_dim": 12},
}


def stock_twin(model, joined=False, **flags):
    flags = TRANSFORMER_SIZES | flags | {"share_all_embeddings": joined}
    stock = TransformerModel.build_model(Namespace(**flags), small_task(joined)).to(
        next(model.parameters()).dtype
    )
    mend_transformer_layers(stock)
    stock.load_state_dict(
        {name: values for name, values in model.state_dict().items() if "fusion" not in name}
    )
    return stock


def text_of(batch):
    return {name: batch["net_input"][name] for name in ("src_tokens", "src_lengths", "prev_output_tokens")}


@pytest.mark.fairseq_version
@pytest.mark.parametrize("flags", FLAGS.values(), ids=FLAGS)
@pytest.mark.parametrize("left_pad", [True, False])
def test_loss_and_gradients_equal_the_stock_models(flags, left_pad):
    model = small_model("nmt_transformer", **flags)
    stock, batch = stock_twin(model, **flags), batch_of(some_lines(), left_pad)
    model.load_state_dict(stock.state_dict())
    assert model.encoder.packed != ("no_cross_attention" in flags)
    assert list(dict(model.named_parameters())) == list(dict(stock.named_parameters()))
    logits = stock(**text_of(batch))[0].transpose(1, 2)
    expected = cross_entropy(logits, batch["target"], ignore_index=PAD, label_smoothing=0.1)
    found = loss_and_gradients(model, batch, label_smoothing=0.1)
    # fairseq's attention takes its softmax in float32.
    gradients = torch.autograd.grad(expected, list(stock.parameters()))
    assert_close(found, (expected, gradients), atol=1e-6, rtol=1e-5, check_dtype=False)


@pytest.mark.fairseq_version
@pytest.mark.parametrize("flags", FLAGS.values(), ids=FLAGS)
def test_beam_5_equals_the_stock_models(flags):
    model, sample = small_model("nmt_transformer", torch.float32, **flags), batch_of(some_lines())
    ours, theirs = (
        SequenceGenerator([each], each.decoder.dictionary, 5, max_len_b=6).generate(
            [], {"net_input": text_of(sample)}
        )
        for each in (model, stock_twin(model, **flags))
    )
    assert_close(ours, theirs)


def test_a_subclasss_own_decoder_is_not_bypassed(monkeypatch):
    class Flat(TransformerDecoderBase):
        def output_layer(self, features):
            return 0 * super().output_layer(features)

    monkeypatch.setattr(NmtTransformer, "build_decoder", Flat)
    loss, _ = loss_and_gradients(small_model("nmt_transformer"), batch_of(some_lines()))
    assert loss.item() == pytest.approx(math.log(TARGET_WORDS))


def test_only_learned_positions_tie_a_model_to_the_length_limits_of_its_training():
    assert small_model("nmt_transformer").max_positions() == (1024, 2000)
    assert small_model("nmt_transformer", encoder_learned_pos=True).max_positions() == (20, 2000)


def test_padding_on_the_left_of_the_target_changes_nothing():
    model, lines = small_model("nmt_transformer"), some_lines()
    left, right = (loss_and_gradients(model, batch_of(lines, left_pad_target=side)) for side in (True, False))
    assert_close(left, right)


def literal_fusion(arch, w, h, line):
    """One token's H', gate and attention."""

    def affine(name, x):
        return w[f"{name}.weight"] @ x + w[f"{name}.bias"]

    if line.picture < 0:
        return h, 0 * h, None
    if arch == "gated_transformer":
        v = affine("picture", line.v)
        g = sigmoid(affine("gate", torch.cat([h, v])))
        return h + g * v, g, None
    alpha = softmax(torch.stack([affine("query", h) @ (w["key"] @ r) / len(h) ** 0.5 for r in line.a]), 0)
    a = affine("output", sum(weight * (w["value"] @ r) for weight, r in zip(alpha, line.a, strict=True)))
    g = sigmoid(affine("gate", torch.cat([a, h])))
    return (1 - g) * h + g * a, g, alpha


@pytest.mark.parametrize("arch", TRANSFORMERS[1:])
def test_a_fusion_follows_its_equations(arch):
    model, lines = small_model(arch), some_lines()
    stock, fusion, batch = stock_twin(model), dict(model.encoder.fusion.named_parameters()), batch_of(lines)
    inputs = dict(batch["net_input"])
    previous = inputs.pop("prev_output_tokens")
    looked, expected, gates = model.attention(inputs, previous), 0, []
    for row, line in enumerate(lines):
        encoded = stock.encoder(torch.tensor([line.source]))
        states, g, alpha = zip(
            *(literal_fusion(arch, fusion, h, line) for h in encoded["encoder_out"][0][:, 0]), strict=True
        )
        encoded["encoder_out"] = [torch.stack(states)[:, None]]
        logits = stock.decoder(torch.tensor([line.previous]), encoded)[0][0]
        expected += cross_entropy(logits, torch.tensor(line.target), reduction="sum") / batch["ntokens"]
        gates += g if line.picture >= 0 else ()
        assert_close(looked.gate[row, -len(g) :], torch.stack(g).mean(1))
        if alpha[0] is not None:
            assert_close(looked.source_regions[row, -len(g) :], torch.stack(alpha))

    weights = dict(stock.named_parameters()) | {f"encoder.fusion.{name}": w for name, w in fusion.items()}
    gradients = torch.autograd.grad(expected, [weights[name] for name, _ in model.named_parameters()])
    assert_close(loss_and_gradients(model, batch), (expected, gradients), atol=1e-6, rtol=1e-5)
    log = criterion(model)(model, batch)[2]
    assert float(log["gate"] / log["gated_tokens"]) == pytest.approx(torch.stack(gates).mean().item())


@pytest.mark.parametrize("arch", TRANSFORMERS[1:])
def test_without_pictures_it_is_the_text_model_and_every_parameter_has_a_gradient(arch):
    model, batch = small_model(arch), batch_of(some_lines(pictures=(-1, -1)))
    loss, gradients = loss_and_gradients(model, batch)
    logits = stock_twin(model)(**text_of(batch))[0].transpose(1, 2)
    assert_close(loss, cross_entropy(logits, batch["target"], ignore_index=PAD))
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("flags", list(FLAGS.values())[:4], ids=list(FLAGS)[:4])
@torch.no_grad()
def test_step_by_step_equals_the_whole_sequence_pass(flags):
    model = small_model("selective_transformer", **flags).eval()
    inputs = batch_of(some_lines(lengths=[(3, 6), (6, 6), (1, 6), (4, 6), (4, 6)]))["net_input"]
    whole, _ = model(**inputs)
    previous, rows = inputs.pop("prev_output_tokens"), torch.arange(5)
    search = model.start_search(inputs)
    for step in range(6):
        if order := {1: [[0, 0], [2, 2], [3, 3], [4, 4]], 3: [[1, 0], [5, 5], [6, 7]]}.get(step):
            rows = rows[torch.tensor(order).flatten()]
            search.reorder(torch.tensor(order))
        assert_close(
            search.step(previous[rows, step]), whole[rows, step], atol=1e-6, rtol=1e-5, check_dtype=False
        )


@pytest.mark.parametrize("arch", TRANSFORMERS)
@pytest.mark.parametrize(
    ("dtype", "products", "tolerance"),
    [(torch.float32, torch.bfloat16, 0.1), (torch.float32, torch.float16, 0.02), (torch.float16, None, 0.05)],
    ids=["bf16", "--amp", "--fp16"],
)
def test_reduced_precision(arch, dtype, products, tolerance):
    batch = batch_of(some_lines(range(41), [(2 + line % 5, 2 + line % 7) for line in range(41)]))
    expected, right = loss_and_gradients(small_model(arch), batch, label_smoothing=0.1)
    with torch.autocast("cpu", products, enabled=bool(products)):
        loss, gradients = loss_and_gradients(small_model(arch, dtype), batch, label_smoothing=0.1)
    assert loss.item() == pytest.approx(expected.item(), rel=0.01)
    found, right = (torch.cat([gradient.flatten() for gradient in each]) for each in (gradients, right))
    assert found.dtype == dtype and (found - right).norm() < tolerance * right.norm()


@pytest.mark.parametrize(
    "flag",
    ["dropout", "attention_dropout", "activation_dropout", "region_dropout", "region_attention_dropout"],
)
def test_each_dropout_acts_in_training_only(flag):
    model, batch = small_model("selective_transformer", **{flag: 0.5}), batch_of(some_lines())

    def varies():
        return len({model.losses(model, batch, Objective()).nll.item() for _ in range(2)}) > 1

    assert varies()
    model.eval()
    assert not varies()


@pytest.mark.parametrize(
    ("flags", "matrices"),
    [({}, 1), ({"share_decoder_input_output_embed": True}, 2), ({"separate_embeddings": True}, 3)],
)
def test_a_joined_dictionary_shares_all_embeddings_unless_told_otherwise(flags, matrices):
    model = small_model("nmt_transformer", **FLAGS["joined"], **flags)
    parts = model.encoder.embed_tokens, model.decoder.embed_tokens, model.decoder.output_projection
    assert len({part.weight for part in parts}) == matrices


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"encoder_attention_heads": 5}, "--encoder-embed-dim 12 must be a multiple of"),
        ({"decoder_layers": 0}, "--decoder-layers is 0"),
        ({"region_dropout": 1.0}, "--region-dropout is 1.0"),
    ],
)
def test_impossible_sizes_are_named(flags, expected):
    with pytest.raises(InputError, match=expected):
        small_model("selective_transformer", **flags)
