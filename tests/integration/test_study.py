"""One small study through the real programs. tests/study has the runner's logic, with stand-ins."""

import json
import random
from pathlib import Path

import h5py
import numpy as np
import pytest

from mmt_plugin.study.run import execution
from tests import forked

STUDY = """\
format_version: 1
output: out
user-dir: my_models
data:
  train: train
  valid: valid
  features: "{split}.features.h5"
  preprocessing: {lowercase: true, tokenizer: none}
tests:
  final: test21
vectors:
  mine:
    files: {en: en.vec, de: de.vec}
training:
  encoder-embed-dim: 12
  decoder-embed-dim: 12
  batch-size: 16
  dropout: 0
  lr: 2e-2
  max-epoch: 6
  validate-interval: 3
  save-interval: 3
per-architecture:
  vagnet_gru:
    training: {encoder-hidden-size: 16, decoder-hidden-size: 24, attention-dim: 16, shared-space-dim: 8}
  lstm:
    training: {decoder-hidden-size: 32, encoder-hidden-size: 32, decoder-out-embed-dim: 32}
  my_transformer:
    training: {encoder-layers: 1, decoder-layers: 1, encoder-ffn-embed-dim: 32, lr: 1e-2}
scoring: {no-meteor: true}
grid:
  - {pairs: en-de, architectures: [vagnet_gru, lstm], vectors: mine, baseline: false}
  - {pairs: en-de, architectures: my_transformer, probe: true}
probing: {shuffles: 1, trials: 50}
"""
MY_MODELS = """\
import logging

from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, tiny_architecture

import mmt_plugin.models


@register_model("my_transformer")
class MyTransformer(TransformerModel):
    @classmethod
    def build_model(cls, args, task):
        logging.getLogger("fairseq.models").warning("This model is new.")
        return super().build_model(args, task)


register_model_architecture("my_transformer", "my_transformer")(tiny_architecture)
"""


def write_inputs(folder):
    """German word i translates English word i, in sentences that count upwards."""
    draw, numbers = random.Random(0), np.random.default_rng(0)
    for split, lines in (("train", 300), ("valid", 11), ("test21", 21)):
        starts = [draw.randrange(10) for _ in range(lines)]
        for language in ("en", "de"):
            sentences = (" ".join(f"{language}{start + step}" for step in range(5)) for start in starts)
            (folder / f"{split}.{language}").write_text("\n".join(sentences) + "\n")
        with h5py.File(folder / f"{split}.features.h5", "w") as file:
            file["global"] = np.eye(10, dtype=np.float16)[starts]
    for language in ("en", "de"):
        rows = (f"{language}{word} {' '.join(map(str, numbers.normal(size=12)))}\n" for word in range(20))
        (folder / f"{language}.vec").write_text("".join(rows))


@pytest.fixture
def forked_fairseq(monkeypatch):
    """fairseq's programs take longer to start than to run here, so they are forked from a warm server."""
    run_command = execution._run

    def run(command, log, lock, environment, stop):
        program, *arguments = command.words
        if not program.startswith("fairseq-"):
            return run_command(command, log, lock, environment, stop)
        result = forked.run(program.removeprefix("fairseq-"), *arguments, env=environment)
        if command.stdout:
            command.stdout.write_text(result.stdout)

    monkeypatch.setattr(execution, "_run", run)


def test_a_study_of_a_gru_a_stock_model_and_a_users_own(mmt, tmp_path, forked_fairseq):
    write_inputs(tmp_path)
    (tmp_path / "my_models").mkdir()
    (tmp_path / "my_models/__init__.py").write_text(MY_MODELS)
    (tmp_path / "study.yaml").write_text(STUDY)
    result = mmt("study", "run", tmp_path / "study.yaml", "--json")
    assert result.exit_code == 0, result.stderr
    cells = json.loads(result.stdout)["cells"]
    assert [cell["name"].split(".")[1] for cell in cells] == ["vagnet_gru", "lstm", "my_transformer"]
    for cell in cells:
        assert cell["scores"]["final"]["bleu"] > 80, cell
        checkpoints = sorted(path.name for path in Path(cell["folder"]).glob("*.pt*"))
        assert checkpoints == ["checkpoint_best.pt", "checkpoint_last.pt"]
    warned = [each["step"].split()[0] for each in cells[2]["warnings"] if "is new" in each["message"]]
    assert warned == ["train", "decode", "probe"]

    report = json.loads(mmt("study", "report", tmp_path / "out", "--json").stdout)
    means = {row["architecture"]: row["mean"] for row in report["rows"] if row["metric"] == "bleu"}
    assert list(means.values()) == [cell["scores"]["final"]["bleu"] for cell in cells]
    probed = report["cells"][2]["probes"]["final"]["conditions"][0]["right"]["bleu"]
    assert probed == means["my_transformer"]
