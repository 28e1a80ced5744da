#!/usr/bin/env bash
# Usage: train_distributed.sh PROCESSES DATA ARCH VECTORS [FLAG...]
#
# Train one model on several GPUs of this machine:  train_distributed.sh 2 all/en-de vagnet_gru abtt
# Without a GPU, or with --cpu, it runs as many CPU processes. They share one batch of the usual size.
# The other arguments are train.sh's. The run is named ARCH-VECTORS-xPROCESSES, or $MMT_RUN.
source "$(dirname "$0")/common.sh"
expect 4 "$@"
processes=$1
[[ $processes =~ ^[1-9][0-9]?$ ]] && ((processes >= 2 && processes <= 64)) ||
  fail "'$processes' is not a number of processes from 2 to 64. For one process, use train.sh."
choose_run "$2" "$4" "$3-$4-x$processes"

share=(--batch-size $((64 / processes)))
[[ $3 != *_transformer ]] || share=(--max-tokens $((4096 / processes)))
flags=("$data" --user-dir "$plugin" --arch "$3" "${run_flags[@]}" "${share[@]}"
  --distributed-world-size "$processes" --ddp-backend legacy_ddp "${@:5}")

if [[ " $* " != *" --cpu "* ]] && "$python" -c 'import torch; exit(not torch.cuda.is_available())'; then
  fairseq-train "${flags[@]}" | tee -a "$run/train.log"
else
  # fairseq starts a process for each GPU by itself, but none for CPUs. Under torchrun it must be told its rank.
  if [[ $(uname) == Darwin ]]; then export GLOO_SOCKET_IFNAME=lo0; else export GLOO_SOCKET_IFNAME=lo; fi
  port=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  torchrun --nproc-per-node "$processes" --master-addr 127.0.0.1 --master-port "$port" \
    --no-python bash -c 'exec fairseq-train "$@" --distributed-rank "$RANK"' fairseq-train "${flags[@]}" \
    --cpu --distributed-backend gloo --distributed-init-method env:// --distributed-no-spawn | tee -a "$run/train.log"
fi
