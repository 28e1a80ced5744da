"""What a study learns from fairseq itself."""

import re

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.study.plan import fairseq_answers
from mmt_plugin.study.plan.file.study_file import read_study
from mmt_plugin.study.plan.models import read_models
from mmt_plugin.study.run import study_commands
from tests.study.answers import PICTURES

STUDY = """\
format_version: 1
output: out
data: {train: train, valid: valid}
tests: [test]
grid:
  pairs: en-de
  architectures:
    - nmt_gru
    - lstm
"""


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "study.yaml").write_text(text)
        return tmp_path / "study.yaml"

    return write


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(fairseq_answers, "ask", fairseq_answers.answer)


def test_the_interface_says_who_reads_pictures(write, in_this_process):
    text = STUDY.replace("valid}", "valid, features: '{split}.h5'}")
    found = read_models(read_study(write(text + "".join(f"    - {name}\n" for name in PICTURES))))
    assert {name: each.pictures for name, each in found.items()} == PICTURES | dict.fromkeys(
        ["nmt_gru", "lstm"], "never"
    )
    assert found["nmt_gru"].widths == {"encoder": 300, "decoder": 300}


def test_a_systems_flags_come_last_and_set_its_width(write, in_this_process):
    tiny = read_models(read_study(write(STUDY.replace("lstm", "nmt_transformer"))))["nmt_transformer"]
    assert tiny.widths == {"encoder": 128, "decoder": 128}  # the second follows the first
    text = STUDY + (
        "  systems: Narrow\n"
        "systems: {Narrow: {architecture: lstm, training: {encoder-embed-dim: 24, cpu: false}}}\n"
        "training: {encoder-embed-dim: 8, decoder-embed-dim: 8, cpu: true}\n"
        "per-architecture: {lstm: {training: {encoder-embed-dim: 16, decoder-embed-dim: 16}}}\n"
    )
    found = read_models(read_study(write(text)))
    assert [list(model.widths.values()) for model in found.values()] == [[24, 16], [8, 8], [16, 16]]
    assert found["Narrow"].training["cpu"] is False


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("    - vagnet", "line 10: unknown architecture 'vagnet'. Did you mean 'vagnet_gru'?"),
        ("per-architecture: {mine: {}}", "give its folder in 'user-dir'"),
        ("    - transformer_lm", "line 10: transformer_lm is not an encoder-decoder"),
        ("    - vagnet_gru", "line 10: vagnet_gru needs pictures"),
        ("  systems: A\nsystems:\n  A: {architecture: gru}", "line 12: unknown architecture 'gru'"),
        ("user-dir: gone", "no such folder"),
        ("user-dir: broken_models", "ZeroDivisionError"),
        ("training: {attention-dim: 8}", "refuses 'training' for lstm: unrecognized arguments: --attention"),
        ("decoding: {beam: wide}", "line 10: fairseq-generate refuses it: argument --beam"),
    ],
)
def test_a_mistake_is_named(write, in_this_process, tmp_path, monkeypatch, added, message):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "broken_models").mkdir()
    (tmp_path / "broken_models/__init__.py").write_text("1 / 0")
    with pytest.raises(InputError, match=re.escape(message)):
        study_commands(write(STUDY + added))


def test_a_users_folder_must_import_the_plugins_models(write, tmp_path):
    (tmp_path / "my_models").mkdir()
    (tmp_path / "my_models/__init__.py").write_text("print('no line break', end='')")
    with pytest.raises(InputError, match=r"line 10: .* Add `import mmt_plugin.models`"):
        study_commands(write(STUDY + "user-dir: my_models"))
