#!/usr/bin/env bash
# Usage: generate.sh DATA RUN [SPLIT] [FLAG...]
#
# Translate a split with a run's best checkpoint, and score it:  generate.sh all/en-de vagnet_gru-abtt
# The beam is the published one: 1 for whole words and 5 for BPE.
# SPLIT is test (2016, the default), valid, test2017, test2018 or mscoco. Flags go to fairseq-generate.
source "$(dirname "$0")/common.sh"
expect 2 "$@"
choose_pair "$1"
run=$pair/runs/$2
need "$run/checkpoint_best.pt" "train.sh $1"
split=test flags=("${@:3}")
if [[ $# -gt 2 && $3 != -* ]]; then split=$3 flags=("${@:4}"); fi
[[ -f $corpus/$split.$src && -f $corpus/$split.$tgt ]] || fail "$corpus has no split '$split' in $src and $tgt. Give valid or one of its test sets."
need_binarised "$1" "$split"
beam=1
[[ -z $bpe ]] || beam=5

# Our task has the two flags after --beam as defaults. A model of fairseq's own task would lose sentences without them.
fairseq-generate "$data" --user-dir "$plugin" --path "$run/checkpoint_best.pt" --gen-subset "$split" --beam "$beam" \
  --required-batch-size-multiple 1 --distributed-world-size 1 ${flags[@]+"${flags[@]}"} > "$run/$split.out.partial"
mv "$run/$split.out.partial" "$run/$split.out"
mmt score "$run/$split.out" --reference "$corpus/$split.$tgt" --language "$tgt"
