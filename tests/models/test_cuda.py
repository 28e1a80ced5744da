import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from mmt_plugin.features.backbone import Backbone
from tests.forked import run
from tests.models.small import batch_of, loss_and_gradients, small_model, some_lines
from tests.toy import ARCHITECTURES, TRANSFORMERS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("arch", ARCHITECTURES + TRANSFORMERS)
def test_loss_and_gradients_equal_the_cpus(arch):
    on_gpu = loss_and_gradients(small_model(arch).cuda(), batch_of(some_lines(), device="cuda"))
    assert_close(on_gpu, loss_and_gradients(small_model(arch), batch_of(some_lines())), check_device=False)


@pytest.mark.parametrize("arch", ARCHITECTURES + TRANSFORMERS)
def test_a_checkpoint_from_the_gpu_translates_alike_on_the_cpu(toy, trained, arch):
    on_gpu, on_cpu = (run("generate", toy.data, "--path", trained(arch), *flags) for flags in ([], ["--cpu"]))
    assert on_gpu.translations == on_cpu.translations
    assert on_gpu.scores == pytest.approx(on_cpu.scores, abs=1e-4)


def test_image_features_equal_the_cpus():
    pictures = [Image.fromarray(np.random.default_rng(0).integers(0, 256, (44, 60, 3), dtype=np.uint8))]
    on_gpu, on_cpu = (
        Backbone("resnet18", "random:1", device=name).features(pictures) for name in ("cuda", "cpu")
    )
    assert_close(on_gpu, on_cpu, rtol=2e-3, atol=1e-3)
