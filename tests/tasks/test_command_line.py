import subprocess
from argparse import Namespace

import pytest
import torch
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.distributed.utils import infer_init_method

import mmt_plugin.models  # noqa: F401
from mmt_plugin.errors import InputError
from mmt_plugin.tasks import command_line
from tests.toy import TRANSFORMERS


@pytest.fixture(autouse=True)
def leave_this_process_alone(monkeypatch):
    monkeypatch.setattr(command_line, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(command_line, "quieten", lambda: None)


def parsed(flags):
    return vars(options.parse_args_and_arch(options.get_training_parser(), ["data", *flags.split()]))


def test_an_architecture_brings_the_papers_settings():
    expected = {
        "task": "multimodal_translation",
        "criterion": "multimodal_cross_entropy",
        "lr": [0.0004],
        "batch_size": 64,
        "clip_norm": 1,
        "weight_decay": 0,
        "lr_scheduler": "reduce_lr_on_plateau",
        "lr_shrink": 0.5,
        "lr_patience": 1,
        "patience": 10,
        "best_checkpoint_metric": "bleu",
        "maximize_best_checkpoint_metric": True,
        "eval_bleu_args": '{"beam": 1}',
        "eval_tokenized_bleu": True,
        "no_epoch_checkpoints": True,
    }
    args = parsed("--arch imagination_gru")
    assert {name: args[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--lr=0.1 --max-sentences 7 --lr-patience 0", {"lr": [0.1], "batch_size": 7, "lr_patience": 0}),
        ("--best-checkpoint-metric loss", {"maximize_best_checkpoint_metric": False, "eval_bleu": False}),
        (
            "--best-checkpoint-metric=ppl --eval-bleu",
            {"maximize_best_checkpoint_metric": False, "eval_bleu": True},
        ),
        ("--max-tokens 900", {"batch_size": None, "max_tokens": 900, "batch_size_valid": None}),
        ("--max-tokens 900 --batch-size 5", {"batch_size": 5}),
        ("--keep-last-epochs 3", {"no_epoch_checkpoints": False}),
        ("--lr-scheduler fixed", {"lr_scheduler": "fixed", "lr_shrink": 0.1}),
        ("--eval-bleu-detok moses", {"eval_tokenized_bleu": False}),
    ],
)
def test_a_given_flag_wins_and_defaults_follow_it(flags, expected):
    args = parsed(f"--arch nmt_gru {flags}")
    assert {name: args[name] for name in expected} == expected


def test_a_transformer_brings_its_recipe_and_keeps_it_under_another_optimiser_or_schedule():
    expected = {
        "lr": [0.005],
        "adam_betas": "(0.9, 0.98)",
        "label_smoothing": 0.1,
        "clip_norm": 0,
        "patience": 10,
    }
    expected |= {"average_epochs": 10, "batch_size": None, "warmup_updates": -1, "max_tokens": -1}
    for flags in ("", "--optimizer adam --lr-scheduler cosine --criterion label_smoothed_cross_entropy"):
        args = parsed(f"--arch gated_transformer {flags}")
        assert {name: args[name] for name in expected} == expected


def test_only_transformers_have_the_consistency_loss_by_default():
    weights = {arch: parsed(f"--arch {arch}")["consistency_weight"] for arch in (*TRANSFORMERS, "nmt_gru")}
    assert weights == dict.fromkeys(TRANSFORMERS, 1) | {"nmt_gru": 0}
    assert parsed("--arch nmt_transformer --consistency-weight 0")["consistency_weight"] == 0


def test_a_stock_architecture_keeps_fairseqs_defaults():
    args = parsed("--arch lstm")
    assert (args["task"], args["optimizer"], args["batch_size"], args["patience"]) == (
        "translation",
        None,
        None,
        -1,
    )


@pytest.mark.parametrize(("flags", "processes"), [("", 1), ("--distributed-world-size 2", 2)])
def test_as_many_gpus_as_asked_in_a_slurm_job_with_four(monkeypatch, flags, processes):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(subprocess, "check_output", lambda _: b"node1")
    for name, value in {"JOB_NODELIST": "node1", "NNODES": "1", "NTASKS": "1", "NODEID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    cfg = convert_namespace_to_omegaconf(Namespace(**parsed(f"--arch nmt_gru {flags}"))).distributed_training
    infer_init_method(cfg)
    assert cfg.distributed_world_size == processes
    with pytest.raises(InputError, match="there are 4"):
        parsed("--arch nmt_gru --distributed-world-size 5")
