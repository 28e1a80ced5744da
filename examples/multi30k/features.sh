#!/usr/bin/env bash
# Usage: features.sh all|pictured PICTURES [FLAG...]
#
# Extract ResNet-50's global and spatial features from the folder PICTURES. Flags go to `mmt features extract`.
# MMT_SPLITS names the splits (default "valid test train"): the later test sets have picture folders of their own.
source "$(dirname "$0")/common.sh"
expect 2 "$@"
choose_corpus "$1"
[[ -d $2 ]] || fail "$2 is no folder. Give the folder that holds the pictures."

# The long split comes last: after an interruption it goes on where it stopped, and only the short ones are redone.
for split in ${MMT_SPLITS:-valid test train}; do
  [[ -f $corpus/$split.images ]] || fail "$corpus has no split '$split'. Correct MMT_SPLITS."
  mmt features extract --images "$2" --list "$corpus/$split.images" --text "$corpus/$split.en" \
    --output "$corpus/$split.features.h5" "${@:3}"
  link_features
done
