#!/usr/bin/env bash
# Usage: train.sh DATA ARCH VECTORS [FLAG...]
#
# Train one model with its published settings, or resume it:  train.sh all/en-de vagnet_gru abtt
# ARCH is any --arch, such as nmt_gru or selective_transformer. VECTORS is random, abtt, lc or none.
# Flags go to fairseq-train. The run is named ARCH-VECTORS, or $MMT_RUN.
source "$(dirname "$0")/common.sh"
expect 3 "$@"
choose_run "$1" "$3" "$2-$3"

fairseq-train "$data" --user-dir "$plugin" --arch "$2" "${run_flags[@]}" "${@:4}" | tee -a "$run/train.log"
