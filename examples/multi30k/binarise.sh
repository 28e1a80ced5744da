#!/usr/bin/env bash
# Usage: binarise.sh DATA [FLAG...]
#
# Make fairseq's data folder for DATA, such as all/en-de or pictured/en-fr, with the 10,000 commonest words a side.
# DATA such as all/en-de-bpe gets the Transformers' 10,000 joint BPE merges instead.
# Flags go to fairseq-preprocess, or for BPE to `mmt prepare`.
source "$(dirname "$0")/common.sh"
expect 1 "$@"
choose_pair "$1"
shift

tests=()
for split in "${test_sets[@]}"; do
  if [[ -f $corpus/$split.$src && -f $corpus/$split.$tgt ]]; then tests+=("$split"); fi
done

staging=$data.partial
rm -rf "$staging"
cd "$corpus" # fairseq splits these paths at commas, so it is given none but the splits' names
if [[ -n $bpe ]]; then
  named=()
  for split in "${tests[@]}"; do named+=(--test "$split=$split"); done
  mmt prepare -s "$src" -t "$tgt" --train train --valid valid "${named[@]}" --pretokenized --bpe 10000 --output "$staging" "$@" |
    sed '/^Next:/,$d' # its next command would name the staging folder
else
  fairseq-preprocess --source-lang "$src" --target-lang "$tgt" --destdir "$staging" \
    --trainpref train --validpref valid --testpref "$(IFS=, && echo "${tests[*]}")" \
    --nwordssrc 10000 --nwordstgt 10000 "$@"

  # fairseq calls the further test sets test1, test2 and so on.
  for ((number = 1; number < ${#tests[@]}; number++)); do
    for file in "$staging/test$number".*; do mv "$file" "$staging/${tests[number]}.${file##*/test$number.}"; done
  done

  # Checkpoints keep this record, so that `mmt translate` prepares raw text as Multi30k's was prepared.
  cat > "$staging/preprocessing.json" << JSON
{"format_version": 1, "source_language": "$src", "target_language": "$tgt", "lowercase": true,
 "normalize_punctuation": true, "tokenizer": "moses", "escape": true, "subwords": null}
JSON
fi

# The old splits go first, so that none is ever read with the new dictionaries.
for split in train valid "${test_sets[@]}"; do rm -f "$data/$split.$src-$tgt".*; done
rm -rf "$data/references"
mkdir -p "$data"
mv "$staging"/* "$data/"
rm -r "$staging"
link_features
