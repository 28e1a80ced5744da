"""Each compiled loop against its plain version, which runs in float64."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mmt_plugin.modules.kernels import additive_attention, loops
from mmt_plugin.modules.kernels.activations import gru_gates
from mmt_plugin.modules.kernels.best_words import best_words
from mmt_plugin.modules.kernels.output_loss import output_loss
from mmt_plugin.modules.kernels.panels import Panels
from tests.models.small import TARGET_WORDS, batch_of, small_model, some_lines


@pytest.fixture(autouse=True, params=[1, 3], ids=["1 thread", "3 threads"])
def threads(request):
    torch.manual_seed(0)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    assert torch.get_num_threads() == request.param
    torch.set_num_threads(before)


def assert_as_in_float64(function, *inputs):
    """The result, and the gradients of a random sum of it."""
    found = []
    for dtype in (torch.float32, torch.float64):
        leaves = [values.to(dtype).requires_grad_() for values in inputs]
        result = function(*leaves)
        weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).to(dtype)
        found.append([result, *torch.autograd.grad(result, leaves, weights)])
    assert_close(*found, check_dtype=False, atol=3e-5, rtol=1e-5)


def test_exp_and_largest():
    values = np.linspace(-60, 60, 4001, dtype=np.float32)
    errors = np.array([loops.exp(x) for x in values]) / np.exp(values.astype(float)) - 1
    assert np.all(abs(errors) < 3e-7 + 1e-7 * abs(values))
    assert 0 < loops.exp(np.float32(-np.inf)) < 1e-26 and np.isnan(loops.exp(np.float32(np.nan)))
    for row in (values[::-1], values[:1000], np.float32([-np.inf, -3]), np.float32([-np.inf])):
        assert loops.largest(np.ascontiguousarray(row)) == row.max()


@pytest.mark.parametrize(("rows", "size", "width"), [(1, 3, 16), (7, 40, 17), (0, 5, 32), (203, 11, 95)])
def test_panels(rows, size, width):
    inputs, matrix, bias = torch.randn(size, rows).t(), torch.randn(size, width), torch.randn(width)
    for layout in (matrix, matrix.t().contiguous().t(), matrix.repeat(2, 2)[:size, :width]):
        assert_close(Panels(layout, bias)(inputs), inputs @ matrix + bias, atol=2e-5, rtol=0)
    assert_close(Panels(matrix, None)(inputs), inputs @ matrix, atol=2e-5, rtol=0)
    with pytest.raises(ValueError, match="can't be multiplied"):
        Panels(matrix, None)(torch.ones(2, size + 1))


@pytest.mark.parametrize("scale", [1, 100])
def test_gru_gates(scale):
    assert_as_in_float64(
        gru_gates, scale * torch.randn(5, 3 * 37), torch.randn(5, 3 * 37), torch.randn(5, 37)
    )


def test_additive_attention():
    penalty = torch.zeros(3, 5).index_put(
        (torch.tensor([1, 1, 2]), torch.tensor([0, 1, 4])), torch.tensor(-torch.inf)
    )

    def steps(queries, keys, values, u):
        contexts = []
        for part in queries.split([3, 2, 2]):
            context, _, keys, values = additive_attention.attend_and_pass_on(
                part, keys, values, u, penalty.to(u)
            )
            contexts.append(context)
        return torch.cat(contexts)

    memory = torch.randn(3, 5, 41), torch.randn(3, 5, 2), torch.randn(41)
    assert_as_in_float64(steps, torch.randn(7, 41), *memory)
    inputs = torch.randn(3, 4, 41), *memory, penalty
    plain = additive_attention.attend(*(values.double() for values in inputs))
    assert_close(additive_attention.attend(*inputs), plain, check_dtype=False, atol=1e-5, rtol=0)


@pytest.mark.parametrize("rows", [3, 50])
def test_output_loss(rows):
    target, inputs = torch.randint(77, (rows,)), (torch.randn(rows, 5), torch.randn(77, 5), torch.randn(77))
    assert_as_in_float64(lambda *leaves: output_loss(*leaves, target, 0.1)[0], *inputs)
    assert_as_in_float64(lambda *leaves: output_loss(*leaves, None, target)[0], *inputs[:2])


@pytest.mark.parametrize("tokens", [1, 21])
def test_output_loss_with_consistency(tokens):
    target = torch.randint(77, (tokens,)).repeat_interleave(2)
    inputs = torch.randn(2 * tokens, 5), torch.randn(77, 5), torch.randn(77)
    assert_as_in_float64(lambda *leaves: output_loss(*leaves, target, 0.1, 0.7)[0], *inputs)


@pytest.mark.parametrize(
    ("flags", "compiled"),
    [
        ({}, True),
        ({"decoder_normalize_before": True}, False),
        ({"activation_fn": "gelu"}, False),
        ({"decoder_output_dim": 17}, False),
    ],
)
@torch.no_grad()
def test_decoder_layers(flags, compiled):
    """Enough rows for several blocks, and enough steps for the caches to grow."""
    tokens = batch_of(some_lines(range(41), [(1 + line % 7, 2) for line in range(41)]))["net_input"][
        "src_tokens"
    ]
    sizes = {"decoder_embed_dim": 34, "decoder_ffn_embed_dim": 21, **flags}
    models = (
        small_model("nmt_transformer", dtype, **sizes).eval() for dtype in (torch.float32, torch.float64)
    )
    searches, sentences, beam = [model.start_search({"src_tokens": tokens}) for model in models], 41, 1
    assert [search._compiled is not None for search in searches] == [compiled, False]
    for step in range(12):
        words = torch.randint(2, TARGET_WORDS, (sentences * beam,))
        assert_close(*(search.step(words) for search in searches), check_dtype=False, atol=2e-5, rtol=1e-5)
        kept = torch.randperm(sentences)[: 1 if step > 9 else sentences - step % 2].sort().values
        rows = kept[:, None] * beam + torch.randint(beam, (len(kept), 7))
        for search in searches:
            search.reorder(rows)
        sentences, beam = rows.shape


@pytest.mark.parametrize("words", [11, 256, 1003])
def test_best_words(words):
    logits, totals, bonuses = 4 * torch.randn(6, 3, words), torch.randn(6, 3), torch.randn(2, words)
    bonuses[1, :5], totals[2, 0], logits[3, 1, 7], logits[4, 2, 3] = (
        -torch.inf,
        -torch.inf,
        torch.nan,
        -torch.inf,
    )
    logits[0, 0, -1] = 30
    inputs, rules = (logits, totals, bonuses), torch.tensor([0, 1, 1, 0, 0, 1])
    plain = best_words(*(values.double() for values in inputs), rules, 6)
    assert_close(best_words(*inputs, rules, 6), plain, check_dtype=False, atol=1e-5, rtol=0)


def test_loops_serve_several_threads_and_a_forked_process():
    inputs = torch.randn(5, 12), torch.randn(5, 12), torch.randn(5, 4)
    expected = gru_gates(*inputs)
    with ThreadPoolExecutor(3) as pool:
        assert all(found.equal(expected) for found in pool.map(lambda _: gru_gates(*inputs), range(50)))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_close(gru_gates(*inputs), expected)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_the_first_loop_leaves_torchs_threads_alone():
    code = (
        "import torch; from mmt_plugin.modules.kernels.panels import Panels; Panels(torch.ones(2, 16), None)"
    )
    command = [sys.executable, "-c", f"{code}; print(torch.get_num_threads())"]
    settings = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "4"}
    assert subprocess.check_output(command, env=settings, text=True) == "1\n"
