#!/usr/bin/env bash
# Usage: train_transformer.sh DATA VECTORS [FLAG...]
#
# Train Transformer-Tiny on text alone, or resume it:  train_transformer.sh all/en-de-bpe random
# VECTORS is random, abtt, lc or none. Flags go to fairseq-train. The run is named transformer-VECTORS, or $MMT_RUN.
source "$(dirname "$0")/common.sh"
expect 2 "$@"
choose_run "$1" "$2" "transformer-$2"

# The vectors for whole words have the GRUs' width, so the model gets their main components.
if [[ $2 != random && -z $bpe ]]; then
  for language in "$src" "$tgt"; do
    mmt embeddings prepare --vectors "$pair/embeddings/$2.$language.vec" --dict "$data/dict.$language.txt" \
      --debias none --dim 128 --output "$pair/embeddings/$2.$language.128.vec"
  done
  run_flags=(--save-dir "$run" --encoder-embed-path "${vectors[0]%vec}128.vec" --decoder-embed-path "${vectors[1]%vec}128.vec")
fi

fairseq-train "$data" --user-dir "$plugin" --arch nmt_transformer "${run_flags[@]}" "${@:3}" | tee -a "$run/train.log"
