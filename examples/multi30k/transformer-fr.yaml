# Transformer-Tiny on all of Multi30k, English to French. 1 run. With a GPU, add `seeds: [1, 2, 3]` to the grid.
format_version: 1
name: Transformer-Tiny on Multi30k, English to French
output: work/studies/transformer-fr
data: work/all/en-fr-bpe/data-bin

systems:
  Transformer-Tiny: {architecture: nmt_transformer}

decoding: {beam: 5}
grid: {pairs: en-fr}
