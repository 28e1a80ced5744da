# Sourced by every recipe: the work folder's layout, and the reading of arguments.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# Print the comment at the top of the recipe.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

case ${1:-} in -h | --help) usage && exit ;; esac

source "$here/../environment.sh"
work=${MMT_WORK:-$here/work}
mkdir -p "$work"
work=$(cd "$work" && pwd)

test_sets=(test test2017 test2018 mscoco)

# expect COUNT ARGUMENT...: the recipe takes COUNT arguments before any flags.
expect() {
  [[ $# -gt $1 && " ${*:2:$1}" != *" --"* ]] || { usage >&2 && exit 2; }
}

# need FILE RECIPE [INPUT]: stop unless RECIPE has written FILE, and since INPUT last changed.
need() {
  [[ -e $1 ]] || fail "$1 is missing. Run $2 first."
  [[ ! -e ${3:-} || -z $(find "$3" -newer "$1") ]] || fail "$1 is older than $3. Run $2 again."
}

# Sets $corpus, the folder of the lines named by `all` or `pictured`.
choose_corpus() {
  corpus=$work/$1
  case $1 in
    all) need "$corpus/train.images" get_text.sh ;;
    pictured) need "$corpus/train.images" select_pictured.sh ;;
    *) fail "'$1' is no set of lines. Give all or pictured." ;;
  esac
}

# Sets $corpus, $src, $tgt, $bpe (empty for whole words), $pair (their folder) and $data from a name such as all/en-de.
choose_pair() {
  [[ $1 =~ ^([a-z]+)/(en|de|fr|cs)-(en|de|fr|cs)(-bpe)?/?$ && ${BASH_REMATCH[2]} != "${BASH_REMATCH[3]}" ]] ||
    fail "'$1' names no data. Give the lines and two of en, de, fr and cs, as in all/en-de or pictured/en-fr-bpe."
  src=${BASH_REMATCH[2]} tgt=${BASH_REMATCH[3]} bpe=${BASH_REMATCH[4]}
  choose_corpus "${BASH_REMATCH[1]}"
  [[ -f $corpus/train.$src && -f $corpus/train.$tgt ]] || fail "Your copy of Multi30k has no $src-$tgt. Run get_text.sh."
  pair=$corpus/$src-$tgt$bpe
  data=$pair/data-bin
}

# need_binarised DATA SPLIT...
need_binarised() {
  local split language
  for split in "${@:2}"; do
    for language in "$src" "$tgt"; do
      need "$data/$split.$src-$tgt.$language.idx" "binarise.sh $1" "$corpus/$split.$language"
    done
  done
}

# choose_run DATA VECTORS NAME: also sets $run, its folder, and $run_flags, which name that folder and the vectors.
choose_run() {
  choose_pair "$1"
  need_binarised "$1" train valid
  run=$pair/runs/${MMT_RUN:-$3}
  run_flags=(--save-dir "$run")
  if [[ $2 != random ]]; then
    vectors=("$pair/embeddings/$2.$src.vec" "$pair/embeddings/$2.$tgt.vec")
    [[ -z $bpe ]] || vectors=("$pair/embeddings/$2.joined.vec" "$pair/embeddings/$2.joined.vec")
    need "${vectors[0]}" "embeddings.sh $1 $2" "$work/vectors/$src"
    need "${vectors[1]}" "embeddings.sh $1 $2" "$work/vectors/$tgt"
    run_flags+=(--encoder-embed-path "${vectors[0]}" --decoder-embed-path "${vectors[1]}")
  fi
  mkdir -p "$run"
}

# Link each feature file of $corpus into each of its data folders: language pairs share the pictures.
link_features() {
  local features folder
  for features in "$corpus"/*.features.h5; do
    for folder in "$corpus"/*/data-bin; do
      [[ ! -f $features || ! -d $folder || $folder/${features##*/} -ef $features ]] ||
        ln -s "../../${features##*/}" "$folder/" || fail "$folder has another ${features##*/}. Move it away."
    done
  done
}
