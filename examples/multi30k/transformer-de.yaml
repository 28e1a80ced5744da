# Transformer-Tiny on all of Multi30k, English to German. 3 runs. With a GPU, add `seeds: [1, 2, 3]` to the grid.
format_version: 1
name: Transformers on Multi30k, English to German
output: work/studies/transformer-de
data: work/all/en-de-bpe/data-bin

vectors:
  published:
    files: {en: work/vectors/en, de: work/vectors/de}

systems:
  Transformer-Tiny: {architecture: nmt_transformer}
  Consistency loss: {architecture: nmt_transformer, training: {consistency-weight: 1}}
  Debiased vectors: {architecture: nmt_transformer, vectors: published, debias: abtt}

training: {max-epoch: 56}
decoding: {beam: 5}
grid: {pairs: en-de}
