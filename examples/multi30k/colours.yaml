# Do the Transformers take from the picture the colours that their source hides? 3 runs, with ViT-S features.
# After select_pictured.sh, make the data folder in work/pictured:
#   mmt prepare -s en -t de --train train --valid valid --test test --pretokenized --images PICTURES --output vit
format_version: 1
name: Hidden colours on the pictured subset of Multi30k
output: work/studies/colours
data: work/pictured/vit

systems:
  Text only: {architecture: nmt_transformer}
  Gated fusion: {architecture: gated_transformer}
  Selective attention: {architecture: selective_transformer, training: {max-epoch: 40}}

training: {mask-source: colors, consistency-weight: 0, max-epoch: 50}
decoding: {beam: 5}
probing: {mask-source: colors}
grid: {pairs: en-de, probe: true}
