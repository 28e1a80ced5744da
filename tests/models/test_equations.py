import pytest
import torch
from torch.testing import assert_close

from mmt_plugin.modules.kernels.products import products_in
from tests.models.literal import Literal, cosine
from tests.models.small import batch_of, criterion, loss_and_gradients, small_model, some_lines
from tests.toy import ARCHITECTURES

every_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)
with_shared_space = pytest.mark.parametrize("arch", ["imagination_gru", "vagnet_gru"])


def literal_loss_and_gradients(arch, model, lines, **settings):
    loss = Literal(arch, model).loss(lines, **settings)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return loss, torch.autograd.grad(loss, trained)


@every_architecture
@pytest.mark.parametrize("left_pad", [True, False])
def test_probabilities_and_attention_are_those_of_each_sentence_alone(arch, left_pad):
    model, lines = small_model(arch), some_lines()
    batch = batch_of(lines, left_pad)
    logits, extra = model(**batch["net_input"])
    for row, line in enumerate(lines):
        expected, alpha = Literal(arch, model).decode(line.source, line.previous, line.v, line.a)
        real = batch["net_input"]["src_tokens"][row] != 1
        assert_close(logits[row, : len(line.target)].log_softmax(1), expected)
        assert_close(extra["attn"][0][row, : len(line.target)][:, real], alpha)
        assert not extra["attn"][0][row][:, ~real].any()


@every_architecture
@pytest.mark.parametrize(
    ("settings", "smoothing", "weight", "left_pad_target"),
    [
        ({}, 0.0, 1.0, False),
        ({"untie_output_embed": True}, 0.2, 3.0, True),
        ({"encoder_freeze_embed": True, "decoder_freeze_embed": True}, 0.0, 0.5, False),
    ],
)
def test_loss_and_gradients(each_processor, arch, settings, smoothing, weight, left_pad_target):
    model, lines = small_model(arch, **settings), some_lines()
    batch = batch_of(lines, left_pad_target=left_pad_target)
    assert_close(
        loss_and_gradients(model, batch, label_smoothing=smoothing, visual_loss_weight=weight),
        literal_loss_and_gradients(arch, model, lines, smoothing=smoothing, weight=weight),
    )


@every_architecture
@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [
        (lambda: products_in(None), 1e-4),
        (lambda: products_in(torch.bfloat16), 0.06),
        (lambda: torch.autocast("cpu", torch.float16), 0.01),  # the path of --amp
    ],
    ids=["fp32", "bf16", "autocast"],
)
def test_fast_paths_at_a_size_that_takes_them(arch, precision, tolerance):
    sizes = {
        "encoder_hidden_size": 70,
        "decoder_hidden_size": 90,
        "encoder_embed_dim": 50,
        "shared_space_dim": 30,
    }
    lines = some_lines(range(41), [(2 + line % 5, 2 + line % 7) for line in range(41)])
    expected = loss_and_gradients(small_model(arch, **sizes), batch_of(lines))
    model = small_model(arch, torch.float32, **sizes)
    with precision():
        loss, gradients = loss_and_gradients(model, batch_of(lines))
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(expected[0].item(), rel=tolerance / 10)
    for gradient, right in zip(gradients, expected[1], strict=True):
        assert gradient.dtype == torch.float32
        assert (gradient - right).norm() <= tolerance * right.norm() + 1e-4


def test_padded_products_agree_with_the_equations():
    lines = some_lines(range(30), [(3 + line % 5, 2 + line % 7) for line in range(30)])
    model = small_model("nmt_gru")
    assert_close(
        loss_and_gradients(model, batch_of(lines)), literal_loss_and_gradients("nmt_gru", model, lines)
    )


@every_architecture
def test_a_model_in_half_precision(arch):
    """The path of --fp16."""
    batch = batch_of(some_lines())
    expected, _ = loss_and_gradients(small_model(arch), batch)
    loss, gradients = loss_and_gradients(small_model(arch, torch.float16), batch)
    assert loss.item() == pytest.approx(expected.item(), rel=0.01)
    assert all(gradient.isfinite().all() for gradient in gradients)


@every_architecture
@pytest.mark.parametrize("orders", [[[0, 0, 1, 1, 3, 3, 4, 4], [1, 1, 6, 7]], [[4, 0, 0, 2], [3, 1, 0]]])
def test_step_by_step_equals_the_whole_sequence_pass(arch, orders):
    model = small_model(arch).eval()
    inputs = batch_of(some_lines(lengths=[(3, 6), (6, 6), (1, 6), (4, 6), (4, 6)]))["net_input"]
    whole, extra = model(**inputs)
    encoded, state, rows = model.encoder.forward_torchscript(inputs), {}, torch.arange(5)
    for step in range(6):
        if step in (0, 3):
            order = torch.tensor(orders[step // 3])
            rows, encoded = rows[order], model.encoder.reorder_encoder_out(encoded, order)
            model.decoder.reorder_incremental_state_scripting(state, order)
        with torch.no_grad():
            logits, attention = model.decoder(inputs["prev_output_tokens"][rows, : step + 1], encoded, state)
        assert_close(logits[:, 0], whole[rows, step])
        for name in attention:
            assert_close(attention[name][0][:, 0], extra[name][0][rows, step])


@with_shared_space
def test_a_step_on_j_brings_the_matching_pairs_closer(arch):
    model, lines = small_model(arch, visual_loss_margin=2.0), some_lines(pictures=(0, 1, 2, 3))
    inputs = batch_of(lines)["net_input"]

    def lead_of_own_pictures():
        points = [Literal(arch, model).in_shared_space(line.source, line.v) for line in lines]
        cosines = torch.stack([torch.stack([cosine(s, v) for _, v in points]) for s, _ in points])
        return cosines.diagonal().mean(), cosines.diagonal().mean() - cosines.mean()

    before = lead_of_own_pictures()
    model(**inputs, target=batch_of(lines)["target"]).visual.backward()
    torch.optim.SGD(model.parameters(), 0.05).step()
    assert all(new > old for new, old in zip(lead_of_own_pictures(), before, strict=True))


@every_architecture
@pytest.mark.parametrize("pictures", [(-1, -1, -1), (2, 2, -1), (0,)])
def test_without_two_pictures_j_is_zero_and_every_parameter_has_a_gradient(arch, pictures):
    model, lines = small_model(arch), some_lines(pictures)
    loss, tokens, log = criterion(model)(model, batch_of(lines))
    assert log.get("visual_loss", 0) == 0
    assert_close(loss / tokens, Literal(arch, model).loss(lines))
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, list(model.parameters())))


@with_shared_space
def test_retrieval_computes_the_sentence_anew_for_each_candidate(arch):
    model, lines = small_model(arch), some_lines(pictures=(0, 1, 2, 3))
    candidates = [line.v for line in lines[:3]]
    scores = model.picture_scores(batch_of(lines)["net_input"]["src_tokens"], torch.stack(candidates))
    literal = Literal(arch, model)
    expected = [
        [cosine(*literal.in_shared_space(line.source, v)).item() for v in candidates] for line in lines
    ]
    assert_close(scores, torch.tensor(expected, dtype=torch.float64))


def test_matrices_start_kaiming_normal():
    model = small_model("vagnet_gru", encoder_hidden_size=64, decoder_hidden_size=80, encoder_embed_dim=300)
    for name, matrix in model.named_parameters():
        if matrix.dim() == 2 and matrix.numel() > 2000:
            assert matrix.std().item() == pytest.approx((2 / matrix.shape[1]) ** 0.5, rel=0.06), name


def test_sentence_avg_divides_the_translation_loss_by_sentences_and_leaves_j():
    model, lines = small_model("imagination_gru"), some_lines()
    batch, literal = batch_of(lines), Literal("imagination_gru", model)
    loss, size, _ = criterion(model, sentence_avg=True)(model, batch)
    a_sentence = literal.loss(lines, weight=0) * batch["ntokens"] / len(lines)
    assert_close(loss / size, a_sentence + literal.visual_loss(lines))
