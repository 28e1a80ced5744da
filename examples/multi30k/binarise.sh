#!/usr/bin/env bash
# Usage: binarise.sh DATA [FLAG...]
#
# Make fairseq's data folder for DATA, such as all/en-de or pictured/en-fr, with the 10,000 commonest words a side.
# Flags go to fairseq-preprocess.
source "$(dirname "$0")/common.sh"
expect 1 "$@"
choose_pair "$1"
shift

tests=()
for split in test test2017 mscoco; do
  if [[ -f $corpus/$split.$src ]]; then tests+=("$split"); fi
done

staging=$data.partial
rm -rf "$staging"
cd "$corpus" # fairseq splits these paths at commas, so it is given none but the splits' names
fairseq-preprocess --source-lang "$src" --target-lang "$tgt" --destdir "$staging" \
  --trainpref train --validpref valid --testpref "$(IFS=, && echo "${tests[*]}")" \
  --nwordssrc 10000 --nwordstgt 10000 "$@"

# fairseq calls the further test sets test1 and test2.
for ((number = 1; number < ${#tests[@]}; number++)); do
  for file in "$staging/test$number".*; do mv "$file" "$staging/${tests[number]}.${file##*/test$number.}"; done
done

# Checkpoints keep this record, so that `mmt translate` prepares raw text as Multi30k's was prepared.
cat > "$staging/preprocessing.json" << JSON
{"format_version": 1, "source_language": "$src", "target_language": "$tgt", "lowercase": true,
 "normalize_punctuation": true, "tokenizer": "moses", "escape": true, "subwords": null}
JSON

# The old splits go first, so that none is ever read with the new dictionaries.
rm -f "$data"/{train,valid,test,test2017,mscoco}."$src-$tgt".*
mkdir -p "$data"
mv "$staging"/* "$data/"
rmdir "$staging"
link_features
