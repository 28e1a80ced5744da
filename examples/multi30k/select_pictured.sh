#!/usr/bin/env bash
# Usage: select_pictured.sh PICTURES
#
# Make the set `pictured`: the lines whose picture is in the folder PICTURES.
# It is for those who have only some of Flickr30k's pictures.
source "$(dirname "$0")/common.sh"
expect 1 "$@"
[[ -d $1 ]] || fail "$1 is no folder. Give the folder that holds the pictures."
choose_corpus all
pictured=$work/pictured
staging=$pictured.partial
rm -rf "$staging"
mkdir -p "$staging"

for split in train valid "${test_sets[@]}"; do
  [[ -f $corpus/$split.images ]] || continue
  while IFS= read -r name; do
    if [[ -f $1/$name ]]; then echo keep; else echo drop; fi
  done < "$corpus/$split.images" > "$staging/.choices"
  if ! grep -q keep "$staging/.choices"; then
    [[ $split == train || $split == valid || $split == test ]] || continue
    fail "$1 holds none of the pictures in $corpus/$split.images. Give the folder with Flickr30k's JPEG files."
  fi
  for suffix in images en de fr cs; do
    [[ -f $corpus/$split.$suffix ]] || continue
    LC_ALL=C awk 'NR == FNR { choice[NR] = $0; next } choice[FNR] == "keep"' \
      "$staging/.choices" - < "$corpus/$split.$suffix" > "$staging/$split.$suffix"
  done
  echo "$split: $(grep -c keep "$staging/.choices") of $(grep -c . "$staging/.choices") lines have a picture"
done

# An unchanged file keeps its date, so what was made from it stays current.
mkdir -p "$pictured"
for name in {train,valid,test,test2017,test2018,mscoco}.{en,de,fr,cs,images}; do
  cmp -s "$staging/$name" "$pictured/$name" || rm -f "$pictured/$name"
done
for file in "$staging"/*; do
  [[ -f $pictured/${file##*/} ]] || mv "$file" "$pictured/"
done
rm -r "$staging"
