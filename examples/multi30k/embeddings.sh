#!/usr/bin/env bash
# Usage: embeddings.sh DATA abtt|lc|none [FLAG...]
#
# Look up both dictionaries of DATA (such as all/en-de) in the word vectors, and debias them.
# For BPE that is one file for both languages, of the Transformers' width. Flags go to `mmt embeddings prepare`.
source "$(dirname "$0")/common.sh"
expect 2 "$@"
choose_pair "$1"
need_binarised "$1" train
need "$work/vectors/$src" "get_vectors.sh $src"
need "$work/vectors/$tgt" "get_vectors.sh $tgt"

if [[ -n $bpe ]]; then
  exec mmt embeddings prepare --vectors "$work/vectors/$src" --vectors "$work/vectors/$tgt" --dict "$data/dict.$src.txt" \
    --output "$pair/embeddings/$2.joined.vec" --report "$pair/embeddings/$2.joined.json" --debias "$2" --dim 128 "${@:3}"
fi
for language in "$src" "$tgt"; do
  output=$pair/embeddings/$2.$language
  flags=(--debias "$2")
  # The text is lower-cased and the vectors are not. `mann` should get the vector of `Mann`, not of a rare misspelling.
  [[ $language == en ]] || flags+=(--case first)
  mmt embeddings prepare --vectors "$work/vectors/$language" --dict "$data/dict.$language.txt" \
    --output "$output.vec" --report "$output.json" "${flags[@]}" "${@:3}"
done
