import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div
from torch.testing import assert_close

from mmt_plugin.models.interface import MultimodalModel
from mmt_plugin.modules.kernels import output_loss
from mmt_plugin.training.criterion import Objective
from tests.models.small import batch_of, criterion, loss_and_gradients, small_model, some_lines
from tests.toy import ARCHITECTURES, TRANSFORMERS


@pytest.mark.parametrize("arch", ["doubly_attentive_gru", "gated_transformer"])
@pytest.mark.parametrize("plain", [False, True], ids=["fused", "any model's"])
def test_the_loss_is_cross_entropy_plus_the_symmetric_divergence(monkeypatch, arch, plain):
    """Another picture stands in for another dropout, so that each pass can be repeated alone."""
    monkeypatch.setattr(output_loss, "BLOCK", 23 * 7)
    monkeypatch.setattr(output_loss, "CACHE_BLOCK", 23 * 5)
    model, expected = small_model(arch), 0
    pairs = list(zip(some_lines((0, 1, 2, 0, 1)), some_lines((1, 2, 0, 2, 0)), strict=True))
    for pair in pairs:
        p, q = (model(**batch_of([line])["net_input"])[0][0].log_softmax(1) for line in pair)
        for one, other in ((p, q), (q, p)):
            expected += cross_entropy(one, torch.tensor(pair[0].target), reduction="sum", label_smoothing=0.1)
            expected += 3 * kl_div(one, other, reduction="sum", log_target=True)
    losses = MultimodalModel.losses if plain else type(model).losses
    found = losses(model, model, batch_of([line for pair in pairs for line in pair]), Objective(0.1, 3.0))
    assert found.divergence > 1e-3
    results = [
        (loss, torch.autograd.grad(loss, list(model.parameters()))) for loss in (found.translation, expected)
    ]
    assert_close(*results, atol=1e-4, rtol=1e-5, check_dtype=False)


@pytest.mark.parametrize("arch", ARCHITECTURES + TRANSFORMERS)
def test_without_dropout_it_changes_nothing(arch):
    model, batch = small_model(arch), batch_of(some_lines())
    assert_close(loss_and_gradients(model, batch, consistency_weight=2.0), loss_and_gradients(model, batch))


def test_it_is_logged_and_left_out_of_validation():
    model, batch = small_model("nmt_transformer", dropout=0.3), batch_of(some_lines())
    loss, size, log = criterion(model, consistency_weight=2.0)(model, batch)
    assert size == batch["ntokens"] and log["consistency_loss"] > 0
    assert_close(loss, log["nll_loss"] + 2 * log["consistency_loss"])
    assert "consistency_loss" not in criterion(model, consistency_weight=2.0)(model.eval(), batch)[2]
