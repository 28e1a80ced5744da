import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest
import torch

from tests.forked import refusal, run
from tests.inference.checkpoints import with_preprocessing
from tests.toy import EXTRAS, NOUNS, SMALL, training_flags, write_vectors

# A rate so high that the validation loss soon stops falling.
FLAGS = ["--arch", "vagnet_gru", *SMALL, "--lr", 0.3, "--patience", 5, "--best-checkpoint-metric", "loss"]

KILL_AFTER_UPDATE = """
import os
from fairseq.trainer import Trainer
step = Trainer.train_step
Trainer.train_step = lambda t, *a: os.kill(os.getpid(), 9) if t.get_num_updates() == {} else step(t, *a)
"""
KILL_WHILE_COPYING = """
import os, shutil
copy = shutil.copyfile
def half(source, target):
    if os.path.exists("checkpoint_last.pt"):
        open(target, "wb").write(b"half")
        os.kill(os.getpid(), 9)
    copy(source, target)
shutil.copyfile = half
"""
FULL_DISK = """
import resource, signal, time
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
time.sleep = lambda seconds: None
"""


def outcome(folder):
    weights = [
        torch.load(folder / f"checkpoint_{name}.pt", weights_only=True)["model"] for name in ("best", "last")
    ]
    return json.loads((folder / "history.json").read_text())["validations"], weights


@pytest.fixture(scope="module")
def finished(toy, tmp_path_factory):
    """The folder of a run that was left alone, and its flags. The vectors are in that folder too."""
    folder = tmp_path_factory.mktemp("finished")
    write_vectors(folder / "en.vec", ["a", *NOUNS, *EXTRAS], 12)
    flags = [toy.data, *FLAGS, "--encoder-embed-path", "en.vec", "--save-dir", "."]
    run("train", *flags, cwd=folder)
    return folder, flags


def test_the_rate_is_halved_after_two_epochs_without_gain_and_training_stops(finished):
    validations, _ = outcome(finished[0])
    rate, best, bad, since_best = 0.3, float("inf"), 0, 0
    for entry in validations:
        assert entry["lr"] == pytest.approx(rate)
        since_best = 0 if entry["loss"] < best else since_best + 1
        bad = 0 if entry["loss"] < best else bad + 1
        best = min(best, entry["loss"])
        if bad == 2:
            rate, bad = rate / 2, 0
    assert since_best == 5
    assert validations[-1]["lr"] <= 0.3 / 4


@pytest.mark.fairseq_version
def test_a_run_killed_again_and_again_ends_as_one_left_alone(finished, tmp_path):
    folder, flags = finished
    expected_history, expected_weights = outcome(folder)
    end = expected_history[-1]["updates"]
    shutil.copy(folder / "en.vec", tmp_path)
    assert run("train", *flags, cwd=tmp_path, prelude=KILL_WHILE_COPYING, check=False).status == -9
    (tmp_path / "en.vec").unlink()
    # An epoch has 6 updates: these fall between and on the halvings, in and at the end of an epoch.
    for update in (end - 18, end - 9, end - 1):
        prelude = KILL_AFTER_UPDATE.format(update)
        assert run("train", *flags, cwd=tmp_path, prelude=prelude, check=False).status == -9
    run("train", *flags, cwd=tmp_path)
    history, weights = outcome(tmp_path)
    assert history == expected_history
    torch.testing.assert_close(weights, expected_weights, atol=0, rtol=0)


def test_resuming_in_the_middle_of_an_epoch(toy, tmp_path):
    flags = [
        toy.data,
        *FLAGS,
        "--save-interval-updates",
        4,
        "--keep-interval-updates",
        1,
        "--warmup-updates",
        9,
    ]
    run("train", *flags, "--save-dir", tmp_path / "alone")
    expected_history, expected_weights = outcome(tmp_path / "alone")
    for update in (5, expected_history[-1]["updates"] - 3):
        prelude = KILL_AFTER_UPDATE.format(update)
        assert (
            run("train", *flags, "--save-dir", tmp_path / "killed", prelude=prelude, check=False).status == -9
        )
    run("train", *flags, "--save-dir", tmp_path / "killed")
    history, weights = outcome(tmp_path / "killed")
    assert history == expected_history
    torch.testing.assert_close(weights, expected_weights, atol=0, rtol=0)


@pytest.mark.fairseq_version
def test_a_finished_run_stays_finished_until_its_limit_is_raised(finished, tmp_path):
    folder, flags = finished
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    before = (tmp_path / "checkpoint_last.pt").read_bytes()
    updates = outcome(folder)[0][-1]["updates"]
    assert "is finished" in run("train", *flags, cwd=tmp_path).output
    assert (
        "is finished" in run("train", *flags, "--patience", 9, "--max-update", updates, cwd=tmp_path).output
    )
    assert "--dropout was 0.3" in refusal("train", *flags, "--dropout", 0.1, cwd=tmp_path)
    assert "past that limit" in refusal("train", *flags, "--max-epoch", 2, cwd=tmp_path)
    assert (tmp_path / "checkpoint_last.pt").read_bytes() == before
    changes = ["--dropout", 0.1, "--weight-decay", 0.1, "--adam-betas", "(0.5, 0.6)"]
    result = run("train", *flags, "--patience", 9, "--max-update", updates + 1, *changes, cwd=tmp_path)
    (used,) = torch.load(tmp_path / "checkpoint_last.pt")["last_optimizer_state"]["param_groups"]
    assert (used["weight_decay"], used["betas"]) == (0.1, (0.5, 0.6))
    assert "--dropout was 0.3 and is now 0.1" in result.output
    assert outcome(tmp_path)[0][-1]["updates"] == updates + 1


@pytest.mark.parametrize(
    "changes",
    [
        {
            "--seed 2": "--seed was 1 and is now 2",
            "--arch imagination_gru": "--arch was vagnet_gru",
            "--attention-dim 5": "--attention-dim was 11",
            "--encoder-embed-path other.vec": "other.vec are not those",
            "--decoder-embed-path other.vec": "random embeddings",
            "--mask-source after:1": "--mask-source",
            "--train-subset test": "training sentences differ",
            "--optimizer adam": "--optimizer was fused_adamw",
            "--sentence-avg": "--sentence-avg was False",
            "--lr-shrink 0.9": "--lr-shrink was",
            "--label-smoothing 0.1 --patience 9": "--label-smoothing was",  # the loss picks the best
        },
        {
            "--encoder-embed-path=": "now left out",
            "--finetune-from-model checkpoint_best.pt": "random weights",
        },
        {"--reset-optimizer": "--reset-optimizer would start a new run"},
    ],
)
def test_a_second_experiment_in_a_used_folder_is_refused(finished, tmp_path, changes):
    folder, flags = finished
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    write_vectors(tmp_path / "other.vec", ["a", *NOUNS, *EXTRAS], 12, seed=1)
    message = refusal("train", *flags, *" ".join(changes).split(), cwd=tmp_path)
    for expected in (*changes.values(), "another --save-dir"):
        assert expected in message


def test_other_validation_text_and_other_pictures_are_refused_but_moved_files_are_not(
    toy, finished, tmp_path
):
    folder, (_, *flags) = finished
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    data = toy.copy(tmp_path / "toy").data
    assert "is finished" in run("train", data, *flags, "--log-interval", 7, cwd=tmp_path).output
    for path in data.glob("test.*"):
        shutil.copy(path, data / path.name.replace("test", "valid"))
    with h5py.File(data / "train.features.h5", "r+") as file:
        file["rows"][40:42] = file["rows"][40:42][::-1]
    message = refusal("train", data, *flags, "--patience", 9, cwd=tmp_path)
    assert "validation sentences differ" in message and "training pictures or their order differ" in message


def test_without_the_last_checkpoint_a_run_goes_on_from_the_best(finished, tmp_path):
    folder, flags = finished
    shutil.copy(folder / "checkpoint_best.pt", tmp_path)
    assert "--seed was 1" in refusal("train", *flags, "--seed", 2, cwd=tmp_path)
    assert "Loaded checkpoint" in run("train", *flags, cwd=tmp_path).output
    assert outcome(tmp_path)[0] == outcome(folder)[0]
    torch.testing.assert_close(outcome(tmp_path)[1], outcome(folder)[1], atol=0, rtol=0)


def test_a_folder_that_is_being_trained_into_is_refused(toy, tmp_path):
    waits = f"""
import fairseq.trainer, os, time
def wait(*_):
    open("{tmp_path}/started", "w")
    while not os.path.exists("{tmp_path}/over"): time.sleep(0.05)
    os.kill(os.getpid(), 9)
fairseq.trainer.Trainer.train_step = wait
"""
    flags = [toy.data, *SMALL, "--save-dir", tmp_path, "--max-update", 1]
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, "train", *flags, "--arch", "nmt_gru", prelude=waits, check=False)
        while not ((tmp_path / "started").exists() or first.done()):
            time.sleep(0.05)
        try:
            assert "Another run" in refusal("train", *flags, "--arch", "vagnet_gru")
        finally:
            (tmp_path / "over").touch()
    run("train", *flags, "--arch", "vagnet_gru")  # a killed run leaves no lock behind


def test_fine_tuning_inherits_sizes_and_preprocessing_starts_a_new_history_and_resumes(
    toy, finished, tmp_path
):
    parent = with_preprocessing(finished[0] / "checkpoint_best.pt", tmp_path / "parent.pt", tokenizer="none")
    flags = [toy.data, "--arch", "vagnet_gru", "--finetune-from-model", parent, "--save-dir", tmp_path]
    assert "--attention-dim was 11" in refusal("train", *flags, "--attention-dim", 5)
    run("train", *flags, "--max-epoch", 1)
    parent.unlink()
    run("train", *flags, "--max-epoch", 2)
    assert [entry["epoch"] for entry in outcome(tmp_path)[0]] == [1, 2]
    state = torch.load(tmp_path / "checkpoint_last.pt")
    assert state["task_state"]["preprocessing"]["tokenizer"] == "none"
    assert state["cfg"]["model"]["attention_dim"] == 11


def test_a_full_disk_leaves_no_broken_checkpoint(toy, tmp_path):
    flags = [toy.data, *FLAGS, "--save-dir", tmp_path]
    run("train", *flags, "--max-epoch", 1)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert "Free some space" in refusal("train", *flags, "--max-epoch", 2, prelude=FULL_DISK)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_new_rate_and_batch_size_apply_within_an_epoch_and_under_any_folder_name(toy, tmp_path):
    flags = [toy.data, "--arch", "nmt_gru", *SMALL, "--disable-validation", "--checkpoint-suffix", "_a"]
    flags += ["--save-dir", tmp_path / "en.pt/run"]
    run("train", *flags, "--max-update", 5)
    assert (
        "Loaded checkpoint"
        in run("train", *flags, "--max-update", 7, "--batch-size", 64, "--lr", 1e-5).output
    )
    state = torch.load(tmp_path / "en.pt/run/checkpoint_last_a.pt")
    assert state["last_optimizer_state"]["param_groups"][0]["lr"] == 1e-5


def test_the_flags_that_began_a_run_do_not_reset_it_again(toy, finished, tmp_path):
    shutil.copy(finished[0] / "checkpoint_best.pt", tmp_path / "parent.pt")
    flags = [toy.data, *FLAGS, "--lr-threshold", 0.5, "--restore-file", "parent.pt", "--save-dir", "."]
    flags += [
        "--lr",
        1e-4,
        *(f"--reset-{part}" for part in ("optimizer", "dataloader", "meters", "lr-scheduler")),
    ]
    run("train", *flags, "--max-epoch", 3, cwd=tmp_path)
    (tmp_path / "parent.pt").unlink()
    run("train", *flags, "--max-epoch", 4, cwd=tmp_path)
    assert [entry["lr"] for entry in outcome(tmp_path)[0]] == [1e-4, 1e-4, 1e-4, 5e-5]


def test_a_mistyped_restore_file_is_refused_in_a_used_folder_too(toy, trained, tmp_path):
    shutil.copy(trained("nmt_gru"), tmp_path)
    flags = [*training_flags("nmt_gru"), "--restore-file", "checkpoint_bset.pt", "--save-dir", tmp_path]
    assert "checkpoint_bset.pt: no such checkpoint" in refusal("train", toy.data, *flags)
