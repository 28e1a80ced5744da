# Transformer-Tiny on all of Multi30k, English to French. 1 run. With a GPU, add `seeds: [1, 2, 3]` to the grid.
format_version: 1
name: Transformer-Tiny on Multi30k, English to French
output: work/studies/transformer-fr
data: work/all/en-fr-bpe/data-bin

systems:
  Transformer-Tiny: {architecture: nmt_transformer, training: {consistency-weight: 0}}

# A short schedule, for a CPU: 50 epochs of 241 updates, with a linear decay to 0.
training:
  max-tokens: 2048
  dropout: 0.2
  lr: 0.003
  lr-scheduler: polynomial_decay
  warmup-updates: 1000
  total-num-update: 12050
  max-epoch: 50

decoding: {beam: 5}
grid: {pairs: en-fr}
