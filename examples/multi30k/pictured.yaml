# The lines of Multi30k whose picture is at hand (select_pictured.sh), English to German. 8 runs.
format_version: 1
name: The four GRUs on the pictured subset of Multi30k
output: work/studies/pictured

data:
  train: work/pictured/train
  valid: work/pictured/valid
  features: work/pictured/{split}.features.h5
  preprocessing: {lowercase: true, normalize_punctuation: true, tokenizer: moses, escape: true}

tests:
  test2016: work/pictured/test

# The limit with which docs/results.md was made. No training line has over 29 words.
training:
  eval-bleu-args: '{"max_len_b": 40}'
decoding: {max-len-b: 40}

vectors:
  published:
    files: {en: work/vectors/en, de: work/vectors/de}
    # The text is lower-cased and the vectors are not: `mann` should get the vector of `Mann`.
    case: {de: first}

grid:
  - pairs: [en-de]
    architectures: [nmt_gru, imagination_gru, vagnet_gru, doubly_attentive_gru]
    vectors: [random, published]
    debias: [abtt]
    probe: true
