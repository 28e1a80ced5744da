# Transformer-Tiny on all of Multi30k, English to German. 3 runs. With a GPU, add `seeds: [1, 2, 3]` to the grid.
format_version: 1
name: Transformers on Multi30k, English to German
output: work/studies/transformer-de
data: work/all/en-de-bpe/data-bin

vectors:
  published:
    files: {en: work/vectors/en, de: work/vectors/de}

systems:
  Transformer-Tiny: {architecture: nmt_transformer, training: {consistency-weight: 0}}
  Consistency loss: {architecture: nmt_transformer, training: {consistency-weight: 1}}
  Debiased vectors: {architecture: nmt_transformer, vectors: published, debias: abtt, training: {consistency-weight: 0}}

# A short schedule, for a CPU: 30 epochs of 234 updates, with a linear decay to 0.
training:
  max-tokens: 2048
  dropout: 0.2
  lr: 0.003
  lr-scheduler: polynomial_decay
  warmup-updates: 800
  total-num-update: 7020
  max-epoch: 30

decoding: {beam: 5}
grid: {pairs: en-de}
