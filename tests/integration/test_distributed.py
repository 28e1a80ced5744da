import json
import socket
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest
import torch

from tests.forked import refusal, run
from tests.toy import SMALL, SMALL_TRANSFORMER

REPORT = """
import sys
from fairseq.trainer import Trainer
step = Trainer.train_step
def train_step(trainer, samples):
    result = step(trainer, samples)
    pictures = samples[0]["net_input"]["pictures"].ge(0).sum().item() if samples[0] else "filler"
    weights = sum(parameter.double().sum().item() for parameter in trainer.get_model().parameters())
    sys.stdout.write(f"REPORT {pictures} {weights!r}\\n")  # fairseq silences print on the second process
    return result
Trainer.train_step = train_step
"""


def on_two_processes(*flags):
    """Each process's reports: the pictures in its batch and its weights' sum, for every update."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    flags += (
        "--cpu",
        "--distributed-backend",
        "gloo",
        "--distributed-world-size",
        2,
        "--distributed-no-spawn",
    )

    def process(rank):
        ranked = [*flags, "--distributed-init-method", address, "--distributed-rank", rank]
        result = run("train", *ranked, env={"GLOO_SOCKET_IFNAME": "lo"}, prelude=REPORT)
        return [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("REPORT")]

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(process, range(2)))


@pytest.mark.parametrize(
    ("arch", "more"),
    [
        ("imagination_gru", SMALL),
        ("vagnet_gru", [*SMALL, "--criterion", "label_smoothed_cross_entropy"]),
        ("gated_transformer", SMALL_TRANSFORMER),
    ],
)
def test_two_processes_train_one_model_though_one_sees_no_picture(toy, tmp_path, arch, more):
    toy = toy.copy(tmp_path / "toy")
    with h5py.File(toy.data / "train.features.h5", "r+") as file:
        # Batches follow the source's length, so the shortest lines fill one.
        file["rows"][file["lengths"][()] == 2] = -1
    # 5 batches, so one process gets a filler in each epoch.
    flags = [toy.data, "--arch", arch, *more, "--batch-size", 20, "--allow-missing-images", "--lr", 0.02]
    flags += ["--ddp-backend", "legacy_ddp", "--save-dir", tmp_path]
    first, second = on_two_processes(*flags, "--max-epoch", 2)
    more_first, more_second = on_two_processes(*flags, "--max-epoch", 4)
    first, second = first + more_first, second + more_second

    assert len(first) == len(second) == 12
    assert [weights for _, weights in first] == [weights for _, weights in second]
    pairs = [{a, b} for (a, _), (b, _) in zip(first, second, strict=True)]
    assert any("0" in pair and pair - {"0", "filler"} for pair in pairs)
    validations = json.loads((tmp_path / "history.json").read_text())["validations"]
    assert [entry["epoch"] for entry in validations] == [1, 2, 3, 4]
    assert validations[-1]["loss"] < validations[0]["loss"]
    state = torch.load(tmp_path / "checkpoint_last.pt", weights_only=True)
    assert all(weight.isfinite().all() for weight in state["model"].values())


def test_plain_torchrun_is_refused(toy):
    torchrun = {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2"}
    message = refusal("train", toy.data, "--arch", "nmt_gru", "--distributed-world-size", 1, env=torchrun)
    assert "separate copies" in message
