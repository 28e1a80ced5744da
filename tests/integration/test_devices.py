"""Every architecture through the commands, in a GPU's three precisions. A CPU tries two of the cases."""

import json

import pytest
import torch

from tests.forked import run
from tests.integration.test_mixed_precision import AS_ON_A_GPU
from tests.toy import ARCHITECTURES, TRANSFORMERS, training_flags

ON_GPU = torch.cuda.is_available()
CASES = [
    (arch, precision)
    for arch in (ARCHITECTURES + TRANSFORMERS if ON_GPU else ["doubly_attentive_gru", "gated_transformer"])
    for precision in ("", "--fp16", "--amp")
    if ON_GPU or precision == ("--amp" if arch.endswith("gru") else "--fp16")
]


@pytest.mark.parametrize(("arch", "precision"), CASES)
def test_train_resume_generate_translate_and_probe(toy, mmt, tmp_path, arch, precision):
    options = {"prelude": "" if ON_GPU else AS_ON_A_GPU}
    flags = [*training_flags(arch), "--save-dir", tmp_path, "--fp16-init-scale", 4, *precision.split()]
    run("train", toy.data, *flags, "--max-update", 108, **options)
    assert "Loaded checkpoint" in run("train", toy.data, *flags, **options).output

    checkpoint, sources = tmp_path / "checkpoint_last.pt", "\n".join(toy.text("test", "en"))
    nouns = [line.split()[0] for line in toy.text("test", "de")]
    for beam in (1, 3):
        result = run(
            "generate", toy.data, "--path", checkpoint, "--beam", beam, *precision.split(), **options
        )
        assert [line.split()[0] for line in result.translations] == nouns
    inputs = ["--pretokenized", "--image-features", toy.data / "test.features.h5", "--input", "-"]
    translated = mmt("translate", "--checkpoint", checkpoint, *inputs, input=sources)
    assert [line.split()[0] for line in translated.stdout.splitlines()] == nouns
    quick = ["--shuffles", 1, "--trials", 99, "--mask-source", "none", "--json"]
    probed = json.loads(mmt("probe", toy.data, "--checkpoint", checkpoint, *quick).stdout)
    assert probed["uses_picture"] == (arch not in ("nmt_gru", "imagination_gru", "nmt_transformer"))
