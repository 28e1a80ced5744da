import pytest
import torch
from torch.autograd import gradcheck
from torch.nn import functional
from torch.testing import assert_close

from mmt_plugin.modules.gru.encoder import BiGru
from mmt_plugin.modules.kernels import additive_attention, output_loss, products, regions
from mmt_plugin.modules.kernels.activations import gru_gates, tanh
from mmt_plugin.modules.kernels.dropout import Dropout
from mmt_plugin.modules.kernels.step_linear import StepLinear
from mmt_plugin.modules.packing import Packing

pytestmark = pytest.mark.usefixtures("each_processor")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("rows", [3, 131])
def test_linear(rows):
    inputs = leaf(rows, 2), leaf(3, 2), leaf(3)
    assert_close(products.linear(*inputs), functional.linear(*inputs))
    assert gradcheck(products.linear, inputs, fast_mode=True)


def test_float32_products_in_every_layout():
    left, right = torch.randn(70, 110), torch.randn(110, 130)
    expected = (left.double() @ right.double()).float()
    for a in (left, left.t().contiguous().t()):
        for b in (right, right.t().contiguous().t()):
            assert_close(products.matmul(a, b), expected, atol=1e-4, rtol=0)
            assert_close(products.weight_gradient(b, a.t()), expected.t(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("width", [5, 35])
def test_linear_with_constant_weights(width):
    first, second, rows = torch.nn.Linear(7, width), torch.nn.Linear(7, width), torch.randn(131, 7)
    pairs = [(first.weight, first.bias), (first.weight, None), (second.weight, first.bias)]
    for _ in range(2):
        with products.constant_weights():
            for pair in pairs * 2:
                assert_close(products.linear(rows, *pair), functional.linear(rows, *pair))
        first.weight.data += 1


def test_step_linear_through_a_recurrence():
    def recurrence(state, weight, bias):
        layer, states = StepLinear(weight, bias, [3, 3, 1]), []
        for rows in (3, 3, 1):
            state = layer(state[:rows]).sin()
            states.append(state)
        return torch.cat(states)

    assert gradcheck(recurrence, (leaf(3, 5), leaf(5, 5), leaf(5)))


def test_gru_gates():
    cell, x, h = torch.nn.GRUCell(5, 7).double(), leaf(3, 5), leaf(3, 7)
    parts = (
        functional.linear(x, cell.weight_ih, cell.bias_ih),
        functional.linear(h, cell.weight_hh, cell.bias_hh),
    )
    assert_close(gru_gates(*parts, h), cell(x, h))
    assert gradcheck(gru_gates, (leaf(3, 21), leaf(3, 21), h))


def test_tanh():
    values = torch.tensor([-200.0, -9.0, -1.0, -1e-3, 0.0, 0.3, 50.0])
    assert_close(tanh(values), torch.tanh(values), atol=2e-7, rtol=0)
    assert gradcheck(tanh, leaf(4))


@pytest.mark.parametrize("values_learn", [True, False])
def test_attention_through_several_steps(values_learn):
    penalty = torch.zeros(3, 5, dtype=torch.float64)
    penalty[1, :2] = -torch.inf

    def steps(queries, keys, values, u):
        contexts = []
        for part in queries.split([3, 2, 2]):
            context, _, keys, values = additive_attention.attend_and_pass_on(part, keys, values, u, penalty)
            contexts.append(context)
        return torch.cat(contexts)

    assert gradcheck(steps, (leaf(7, 4), leaf(3, 5, 4), leaf(3, 5, 2).requires_grad_(values_learn), leaf(4)))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("blocks", [(1 << 24, 1 << 18), (35, 14)])
def test_output_loss(monkeypatch, smoothing, blocks):
    monkeypatch.setattr(output_loss, "BLOCK", blocks[0])
    monkeypatch.setattr(output_loss, "CACHE_BLOCK", blocks[1])
    inputs, target = (leaf(11, 3), leaf(7, 3), leaf(7)), torch.randint(7, (11,))
    logits = functional.linear(*inputs)
    expected = [
        functional.cross_entropy(logits, target, label_smoothing=s, reduction="sum") for s in (smoothing, 0)
    ]
    assert_close(list(output_loss.output_loss(*inputs, target, smoothing)[:2]), expected)
    assert gradcheck(lambda *inputs: output_loss.output_loss(*inputs, target, smoothing)[0], inputs)


def test_output_loss_of_a_word_whose_probability_underflows():
    bias = torch.tensor([0.0, 500.0])
    loss, *_ = output_loss.output_loss(torch.zeros(1, 3), torch.zeros(2, 3), bias, torch.tensor([0]))
    assert loss == 500


def test_products_with_regions_in_blocks(monkeypatch):
    monkeypatch.setattr(regions, "BLOCK", 2 * 3 * 4)
    left, features = leaf(5, 2, 4), torch.randn(5, 3, 4).half()
    assert_close(regions.times_regions(left, features.mT), left @ features.double().mT)
    assert gradcheck(lambda left: regions.times_regions(left, features.mT), left)
    assert gradcheck(regions.times_regions, (left, leaf(5, 4, 3)))
    assert_close(regions.by_blocks(torch.neg, features), -features)


def test_dropout_keeps_the_mean_at_every_position_of_a_draw():
    dropped = Dropout(0.3)(torch.ones(50_001, 4))
    assert_close(dropped.unique(), torch.tensor([0, 1 / 0.7]), atol=1e-4, rtol=0)
    assert_close((dropped == 0).float().mean(0), torch.full((4,), 0.3), atol=0.01, rtol=0)
    assert Dropout(0.3).eval()(dropped) is dropped


def test_our_encoder_loop_equals_torchs_gru():
    """The second is what runs on a GPU."""
    packing = Packing(torch.arange(5) >= torch.tensor([[3], [0], [4], [1]]))
    encoder, inputs = BiGru(3, 7).double(), leaf(12, 3)
    assert_close(encoder.by_steps(inputs, packing), encoder.by_torch(inputs, packing))
