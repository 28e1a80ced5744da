#!/usr/bin/env bash
# Usage: run.sh [FOLDER]
#
# The whole pipeline on a small synthetic corpus, in a few minutes on a CPU: tables and pictures to a data folder, text
# to debiased vectors, and three models trained, decoded and scored. Everything is written afresh into FOLDER
# (default: work/ beside this script). MMT_COMPARE_WITH may name other models to train beside selective_transformer.
here=$(cd "$(dirname "$0")" && pwd)
if [[ $# -gt 1 || ${1:-} == -* ]]; then
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  [[ $1 == -h || $1 == --help ]] && exit || exit 2
fi
source "$here/../environment.sh"

work=${1:-$here/work}
[[ ! -e $work || -f $work/.quickstart || (-d $work && -z $(ls -A "$work")) ]] ||
  fail "$work is in use, and not by the quickstart. Give a new or empty folder."
mkdir -p "$work"
cd "$work"
touch .quickstart
rm -rf corpus data-bin vectors runs logs attention.png
mkdir vectors runs logs

# The models are so small that one thread each, side by side, is the quickest way.
cores=$(env -u OMP_NUM_THREADS nproc 2> /dev/null || sysctl -n hw.ncpu) # nproc would obey that variable
export OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=
read -ra architectures <<< "selective_transformer ${MMT_COMPARE_WITH-doubly_attentive_gru nmt_gru}"

announce() {
  printf '[%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*" >&2
}

# logged NAME COMMAND...: keep the command and its output in logs/NAME.log, and show the end of that if it fails.
logged() {
  local log=$PWD/logs/$1.log
  shift
  echo "+ $*" >> "$log"
  "$@" >> "$log" 2>&1 || { tail -n 20 "$log" >&2 && echo "Error: $1 failed. See $log." >&2 && return 1; }
}

# side_by_side JOB...: each job is a function of this script with its arguments.
side_by_side() {
  printf '%s\0' "$@" | xargs -0 -n 1 -P "$cores" bash -euo pipefail -c
}

# The text is prepared as the paper's was: whole words in lower case, which word vectors can then be learnt for.
# 128 pixels give a grid of 8 x 8 regions, at a third of the usual cost.
prepare() {
  OMP_NUM_THREADS=$cores logged prepare mmt prepare -s en -t de --train corpus/train.tsv --valid corpus/valid.tsv --test corpus/test.tsv \
    --images corpus/pictures --output data-bin --tokenizer moses --lowercase --words 10000 \
    --backbone resnet18 --weights "$1" --preprocessing "resize=128 crop=128 ${2:-}"
}

make_vectors() {
  logged "vectors-$1" mmt embeddings train --method word2vec --corpus "data-bin/references/train.$1" --dim 32 \
    --threads 1 --output "vectors/word2vec.$1.vec"
  logged "vectors-$1" mmt embeddings prepare --vectors "vectors/word2vec.$1.vec" --dict "data-bin/dict.$1.txt" \
    --debias abtt --output "vectors/abtt.$1.vec"
}

# The published settings are the defaults; these suit a tiny corpus and 40 updates an epoch. The output layer has its
# own matrix because the colours occur in the same contexts, so word2vec gives them almost the same vector.
train_and_translate() {
  local own=(--encoder-hidden-size 32 --decoder-hidden-size 64 --attention-dim 32 --untie-output-embed --lr-patience 10)
  case $1 in
    *_transformer) own=(--encoder-layers 1 --decoder-layers 1 --encoder-ffn-embed-dim 64 --warmup-updates 100) ;;
    imagination_gru) own+=(--visual-loss-weight 0.1 --visual-loss-margin 0.5) ;;
    vagnet_gru) own+=(--visual-loss-weight 0.1 --visual-loss-margin 0.5 --shared-space-dim 32) ;;
  esac
  logged "$1" fairseq-train data-bin --user-dir "$plugin" --arch "$1" --save-dir "runs/$1" \
    --encoder-embed-path vectors/abtt.en.vec --decoder-embed-path vectors/abtt.de.vec \
    --encoder-embed-dim 32 --decoder-embed-dim 32 "${own[@]}" --dropout 0 --consistency-weight 0 \
    --lr 0.004 --adam-betas '(0.9, 0.98)' --batch-size 48 --max-epoch 12
  logged "$1" fairseq-generate data-bin --user-dir "$plugin" --path "runs/$1/checkpoint_best.pt" --beam 1 \
    --results-path "runs/$1"
}

probe() {
  logged "probe-$1" mmt probe data-bin --checkpoint "runs/$1/checkpoint_best.pt" --mask-source none
}

contrast() {
  logged "contrast-$1" bash -c '"$@" > "$0"' "runs/$1/contrast.json" \
    mmt contrast corpus/contrast --images corpus/pictures --checkpoint "runs/$1/checkpoint_best.pt" --json
}

plot_attention() {
  logged translate mmt translate --checkpoint runs/selective_transformer/checkpoint_best.pt \
    --image corpus/pictures/test-000.png --plot attention.png "$sentence"
}

export -f logged make_vectors train_and_translate probe contrast plot_attention
export plugin

announce "Drawing and writing a synthetic corpus in $PWD"
logged corpus "$python" "$here/make_corpus.py" corpus

sentence=$(sed -n 2p corpus/test.tsv | cut -f 1)
export sentence

announce "Preparing the text, and extracting ResNet-18 features"
if ! prepare timm/resnet18.a1_in1k 2> /dev/null; then
  tail -n 1 logs/prepare.log >&2
  announce "The pretrained weights are out of reach. Going on with untrained ones (random:1)." \
    "Their regions still show the colours, but their pooled features hardly do."
  # An untrained network's features are mostly background unless that is subtracted, and large enough to saturate tanh.
  prepare random:1 "mean=0.76,0.79,0.75 std=2,2,2"
fi

announce "Pretraining word2vec vectors, and debiasing them with All-but-the-Top"
side_by_side "make_vectors en" "make_vectors de"

announce "Training and decoding ${architectures[*]}"
side_by_side "${architectures[@]/#/train_and_translate }"

announce "Probing whether the models use the picture, and plotting the attention"
side_by_side plot_attention "${architectures[@]/#/probe }" "${architectures[@]/#/contrast }"

announce "Done"
"$python" "$here/print_results.py" .

echo
echo "What mmt probe says, after shuffling the pictures:"
for architecture in "${architectures[@]}"; do
  echo "  $architecture: $(tail -n 1 "logs/probe-$architecture.log")"
done
echo
echo "The attention plot is $PWD/attention.png. Every command and its output is in $PWD/logs."
