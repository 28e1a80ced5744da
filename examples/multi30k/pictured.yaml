# The lines of Multi30k whose picture is at hand (select_pictured.sh), English to German. 17 runs.
format_version: 1
name: Architectures and pretraining methods on the pictured subset of Multi30k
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
  word2vec:
    method: word2vec
    corpus: &captions {en: work/captions/train.en.gz, de: work/captions/train.de.gz}
  glove:
    method: glove
    corpus: *captions
  fasttext:
    method: fasttext
    corpus: *captions

grid:
  # Does the picture help, and is it used?
  - pairs: [en-de]
    architectures: [nmt_gru, imagination_gru, vagnet_gru, doubly_attentive_gru]
    vectors: [random, published]
    debias: [abtt]
    probe: true

  # Which method of pretraining is best?
  - pairs: [en-de]
    architectures: [nmt_gru]
    vectors: [word2vec, glove, fasttext]
    debias: [none, abtt]

  # Is that a matter of the vectors' length?
  - pairs: [en-de]
    architectures: [nmt_gru]
    vectors: [word2vec, glove, fasttext]
    debias: [none]
    norm: keep
