#!/usr/bin/env bash
# Usage: train_transformer.sh DATA VECTORS [FLAG...]
#
# Train fairseq's stock transformer, on text alone, from debiased vectors:  train_transformer.sh all/en-de abtt
# VECTORS is random, abtt, lc or none. Flags go to fairseq-train. The run is named transformer-VECTORS, or $MMT_RUN.
source "$(dirname "$0")/common.sh"
expect 2 "$@"
choose_run "$1" "$2" "transformer-$2"

# The model is fairseq's own. The task chooses its best checkpoint by BLEU, and guards the run's folder.
fairseq-train "$data" --user-dir "$plugin" --task multimodal_translation --arch transformer "${run_flags[@]}" \
  --encoder-embed-dim 300 --encoder-ffn-embed-dim 600 --encoder-layers 4 --encoder-attention-heads 4 \
  --decoder-embed-dim 300 --decoder-ffn-embed-dim 600 --decoder-layers 4 --decoder-attention-heads 4 \
  --share-decoder-input-output-embed --dropout 0.3 \
  --criterion label_smoothed_cross_entropy --label-smoothing 0.1 \
  --optimizer adam --adam-betas '(0.9, 0.98)' --lr 0.0005 --lr-scheduler inverse_sqrt --warmup-updates 2000 \
  --max-tokens 2048 --max-epoch 100 "${@:3}" | tee -a "$run/train.log"
