"""One GPU unless more are asked for, and then as many as asked.

By default fairseq takes every GPU that it sees, and in a Slurm job it does so whatever was asked.
"""

import os
import socket
from argparse import Namespace

import torch

from mmt_plugin.errors import InputError


def default_world_size() -> int:
    """Starting several processes with torchrun is a way of asking for them."""
    return _launched_processes() if torch.cuda.is_available() else 1


def keep_world_size(args: Namespace) -> None:
    """Make fairseq start `--distributed-world-size` processes, or refuse."""
    wanted, launched, gpus = args.distributed_world_size, _launched_processes(), torch.cuda.device_count()
    if launched > 1 and (wanted != launched or not (gpus or args.distributed_init_method)):
        raise InputError(
            f"torchrun started {launched} processes, but fairseq would train separate copies. Add "
            f"--distributed-world-size {launched} --distributed-init-method env:// --distributed-no-spawn "
            "--distributed-rank $RANK, as examples/multi30k does."
        )
    if wanted == 1 or launched > 1 or args.distributed_init_method:
        return
    tasks, nodes = (int(os.environ.get(name, "1")) for name in ("SLURM_STEP_NUM_TASKS", "SLURM_NNODES"))
    if tasks > 1:
        started = tasks * gpus if tasks == nodes else tasks
        if wanted != started or args.distributed_port <= 0:
            raise InputError(
                f"srun's {tasks} tasks would make {started} processes. Give --distributed-world-size "
                f"{started} and a --distributed-port, or start fairseq without srun."
            )
    elif args.cpu or wanted > gpus:
        raise InputError(
            f"--distributed-world-size {wanted} needs as many GPUs, and there are {0 if args.cpu else gpus}. "
            "Ask for fewer. examples/multi30k/train_distributed.sh starts several processes on CPUs."
        )
    else:  # an address of its own keeps fairseq from asking Slurm
        port = args.distributed_port if args.distributed_port > 0 else _free_port()
        args.distributed_init_method = f"tcp://localhost:{port}"


def _launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if {"RANK", "TORCHELASTIC_RUN_ID"} & set(os.environ) else 1


def _free_port() -> int:
    with socket.socket() as unused:
        unused.bind(("localhost", 0))
        return unused.getsockname()[1]
