#!/usr/bin/env bash
# Usage: scripts/check_gpu.sh [--cpu]
#
# Test and benchmark the toolkit on this machine's GPU, in .venv or in $MMT_VENV. It makes its own data and needs
# no network. A step that fails does not stop the others. --cpu takes the same steps, much smaller, without a GPU.
set -uo pipefail

cd "$(dirname "$0")/.."
export PATH=${MMT_VENV:-$PWD/.venv}/bin:$PATH
unset PYTHONDONTWRITEBYTECODE

case ${1:-} in
  "")
    python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no GPU. See docs/troubleshooting.md, or give --cpu.")' || exit 2
    workers=4 timed=40 trained=200 pictures=2000 beams=(--beam 1 --beam 5) models=()
    ;;
  --cpu)
    export CUDA_VISIBLE_DEVICES=
    workers=2 timed=5 trained=15 pictures=50 beams=(--beam 1) models=(--arch nmt_gru)
    ;;
  *) sed -n '2,5s/^# \?//p' scripts/check_gpu.sh >&2 && exit 2 ;;
esac

failed=()
step() {
  local start=$SECONDS
  echo "== $*"
  "$@" || failed+=("$*")
  echo "== $((SECONDS - start)) s"
}

step pytest -q -n $workers tests/models/test_cuda.py tests/models/test_waiting.py tests/integration/test_devices.py
step python scripts/benchmark.py train --repeats 1 --warm-up $timed --updates $timed "${models[@]}"
step python scripts/benchmark.py decode --repeats 1 --updates $trained "${beams[@]}"
step python scripts/benchmark.py extract --pictures $pictures

echo "${#failed[@]} of 4 steps failed, in $SECONDS s."
((${#failed[@]} == 0)) || { printf '  %s\n' "${failed[@]}" && exit 1; }
