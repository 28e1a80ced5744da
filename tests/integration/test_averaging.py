import json
import shutil

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.forked import run
from tests.toy import training_flags

pytestmark = pytest.mark.fairseq_version


@pytest.fixture(scope="module")
def runs(toy, made_once):
    """Nine epochs of six updates, with and without averaging."""
    flags = [*training_flags("nmt_transformer"), "--max-epoch", 9, "--keep-last-epochs", 9]
    flags += ["--validate-interval", 1, "--save-interval", 1, "--save-interval-updates", 20]

    def train(folder):
        for epochs in (1, 3):
            places = ["--save-dir", folder / str(epochs), "--tensorboard-logdir", folder / f"{epochs}/curves"]
            run("train", toy.data, *flags, "--average-epochs", epochs, *places)

    return made_once("averaging", train), flags


def weights(path):
    return torch.load(path, weights_only=True)["model"]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("2", ["2"]),
        ("3", ["2", "3"]),
        ("4", ["3", "4"]),
        ("9", ["7", "8", "9"]),
        ("_7_40", ["5", "6", "_7_40"]),
    ],
)
def test_a_checkpoint_holds_the_mean_of_the_last_epochs_in_the_second_half_of_the_run(runs, name, parts):
    plain = [weights(runs[0] / f"1/checkpoint{part}.pt") for part in parts]
    expected = {key: sum(each[key] for each in plain) / len(plain) for key in plain[0]}
    torch.testing.assert_close(weights(runs[0] / f"3/checkpoint{name}.pt"), expected)


def test_validation_scores_the_mean_and_the_history_has_the_training_loss(runs, toy):
    plain, mean = (json.loads((runs[0] / f"{n}/history.json").read_text())["validations"] for n in (1, 3))
    assert [entry["train_loss"] for entry in mean] == [entry["train_loss"] for entry in plain]
    assert mean[0]["train_loss"] > mean[-1]["train_loss"] > 0 and mean[-1]["loss"] != plain[-1]["loss"]
    result = run("validate", toy.data, "--path", runs[0] / "3/checkpoint9.pt", "--batch-size", 16)
    assert f"| loss {mean[-1]['loss']:g} |" in result.output


def test_tensorboard_gets_the_curves(runs):
    history = json.loads((runs[0] / "3/history.json").read_text())["validations"]
    for part, name, key in (("valid", "bleu", "bleu"), ("train", "loss", "train_loss")):
        curve = {
            point.step: point.value
            for point in EventAccumulator(str(runs[0] / "3/curves" / part)).Reload().Scalars(name)
        }
        expected = {entry["updates"]: entry[key] for entry in history if entry["end_of_epoch"]}
        assert {step: curve[step] for step in expected} == pytest.approx(expected)


def test_a_run_resumes_within_an_epoch_with_its_average(runs, toy, tmp_path):
    folder, flags = runs
    shutil.copy(folder / "3/checkpoint_7_40.pt", tmp_path)
    run("train", toy.data, *flags, "--average-epochs", 3, "--save-dir", tmp_path)
    for name in ("checkpoint7.pt", "checkpoint9.pt"):
        torch.testing.assert_close(weights(tmp_path / name), weights(folder / "3" / name), atol=0, rtol=0)
    assert (tmp_path / "history.json").read_text() == (folder / "3/history.json").read_text()
