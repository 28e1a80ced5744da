#!/usr/bin/env bash
# Usage: get_vectors.sh en|de|fr|cs [SOURCE]
#
# Get one language's word vectors. SOURCE is an address, or a file, which is linked and not copied.
# The default is GloVe 840B for English (2 GB), and fastText's Common Crawl vectors for the others.
source "$(dirname "$0")/common.sh"
expect 1 "$@"

case $1 in
  en) official=https://nlp.stanford.edu/data/glove.840B.300d.zip ;;
  de | fr | cs) official=https://dl.fbaipublicfiles.com/fasttext/vectors-crawl/cc.$1.300.vec.gz ;;
  *) fail "'$1' is not one of Multi30k's languages here. Give en, de, fr or cs." ;;
esac
from=${2:-$official}
vectors=$work/vectors/$1

[[ ! $from -ef $vectors ]] || exit 0
[[ -L $vectors || ! -e $vectors ]] || fail "$vectors is a file of vectors already. To get others, move it away."

if [[ $from == http://* || $from == https://* ]]; then
  file=$("$python" "$here/download.py" "$from" "$work/downloads")
  target=../downloads/${file##*/}
else
  [[ -f $from ]] || fail "$from is no file. Give the path or the address of a file of word vectors."
  file=$from target=$(cd "$(dirname "$from")" && pwd)/$(basename "$from")
fi
mkdir -p "$work/vectors"
[[ $file -ef $vectors ]] || ln -sf "$target" "$vectors"
