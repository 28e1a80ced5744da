# Does debiasing help, or is it the vectors' length? nmt_gru on the first 7,000 English-German pairs. 24 runs.
format_version: 1
name: Debiasing and the length of word vectors
output: work/studies/debiasing

data:
  train: work/first7000/train
  valid: work/all/valid
  preprocessing: {lowercase: true, normalize_punctuation: true, tokenizer: moses, escape: true}

tests:
  test2016: work/all/test

# One schedule for every run, whatever its validation scores: 10 epochs of 110 updates, with a linear decay to 0.
training:
  lr: 0.0015
  lr-scheduler: polynomial_decay
  warmup-updates: 60
  total-num-update: 1100
  max-epoch: 10
  validate-interval: 5
  save-interval: 5

vectors:
  published:
    files: {en: work/vectors/en, de: work/vectors/de}
  glove:
    method: glove
    # Five captions of each of the 29,000 training pictures. One of the five English ones is the training sentence.
    corpus: {en: work/captions/train.en.gz, de: work/captions/train.de.gz}

grid:
  - pairs: en-de
    architectures: nmt_gru
    vectors: [random, published]
    debias: [none, abtt, lc]
    seeds: [1, 2, 3]

  - pairs: en-de
    architectures: nmt_gru
    vectors: glove
    debias: [none, abtt]
    norm: [1, keep]
    seeds: [1, 2, 3]
