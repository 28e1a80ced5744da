"""Flags with which fairseq crashes, or silently does something else than asked."""

from argparse import Namespace

import torch

from mmt_plugin.errors import InputError


def refuse_broken_flags(args: Namespace) -> None:
    on_cpu = args.cpu or not torch.cuda.is_available()
    if args.bf16 or args.tpu:
        raise InputError(
            "fairseq's --bf16 and --tpu work on TPUs only, which these models don't support. "
            "Use --cpu-precision bf16 on a CPU, and --fp16 or --amp on a GPU."
        )
    if args.fp16 and on_cpu:
        raise InputError("--fp16 needs a GPU. On a CPU, use --cpu-precision bf16.")
    if args.fp16 and args.amp:
        raise InputError("--fp16 and --amp are two ways to use float16. Give one of them.")
    if args.memory_efficient_fp16 and getattr(args, "optimizer", None) not in (None, "adam"):
        raise InputError("--memory-efficient-fp16 needs --optimizer adam. Give that, or use --fp16.")
    if getattr(args, "write_checkpoints_asynchronously", False):
        raise InputError("With --write-checkpoints-asynchronously fairseq loses checkpoints. Leave it out.")
    if args.load_alignments:
        raise InputError("This task does not read alignments. Leave out --load-alignments.")
    if args.num_batch_buckets:
        raise InputError(
            "--num-batch-buckets crashes in fairseq, and padding costs nothing here. Leave it out."
        )
    if getattr(args, "replace_unk", None) is not None:
        raise InputError("fairseq's --replace-unk is broken. Use `mmt translate --replace-unknown`.")
