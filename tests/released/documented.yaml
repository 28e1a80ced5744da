# What the manual of a release has shown. A line goes only with an upgrade step in CHANGELOG.md.
flags:
  mmt embeddings inspect: --dict --limit --neighbors --neighbors-of --similarity --plot --format --member --json
  mmt embeddings prepare: --vectors --dict --output --debias --components --neighbors --fit-on --norm --case --oov
    --format --member --report --json
  mmt embeddings train: --method --corpus --output --language --dim --window --min-count --epochs --learning-rate
    --threads --seed --negatives --x-max --memory --buckets --save-model --temp-dir --json
  mmt export: --output --half --dictionaries --json
  mmt features extract: --images --list --output --text --kinds --backbone --weights --preprocessing
    --allow-missing-images --batch-size --device
  mmt features import: --output --list --names --text --key --layout --grid --channels --preset --backbone --weights
    --preprocessing --allow-missing-images
  mmt features info: --json
  mmt install-meteor: --url --folder --sha256
  mmt probe: --checkpoint --split --reference --image-features --allow-missing-images --mask-source --shuffles
    --trials --seed --beam --max-length --meteor --meteor-jar --device --json
  mmt score: --reference --language --remove-bpe --tokenize --lowercase --force --meteor-jar --no-meteor --train-text
    --plot --no-plot --resamples --seed --json
  mmt study report: --output --baseline --meteor-jar --json
  mmt study run: --output --jobs --executor --only --dry-run --json
  mmt translate: --checkpoint --image --input --images --image-features --allow-missing-images --weights --output
    --plot --replace-unknown --beam --max-length --pretokenized --no-detokenize --tokenizer --lowercase
    --no-lowercase --escape --no-escape --preprocessing --mask-source --device --json

# Our own flags of fairseq's programs, each with a value that the manual gives.
fairseq:
  train: --arch vagnet_gru --task multimodal_translation --criterion multimodal_cross_entropy --optimizer fused_adamw
    --encoder-embed-dim 300 --decoder-embed-dim 300 --encoder-embed-path en.vec --decoder-embed-path de.vec
    --encoder-freeze-embed --decoder-freeze-embed --untie-output-embed --encoder-hidden-size 256
    --decoder-hidden-size 256 --attention-dim 256 --shared-space-dim 512 --dropout 0.3 --visual-loss-weight 1
    --visual-loss-margin 0.1 --label-smoothing 0 --image-features {data}/{split}.features.h5 --allow-missing-images
    --mask-source colors --cpu-precision auto --stock-batches --stock-generator --adam-betas (0.9,0.98) --adam-eps 1e-8
    --weight-decay 0 --lr-shrink 0.5 --lr-patience 1 --eval-bleu --eval-bleu-args {} --max-source-positions 1024
    --max-target-positions 1024
  generate: --image-features {data}/{split}.features.h5 --allow-missing-images --mask-source none --cpu-precision bf16
    --stock-generator
  interactive: --weights resnet.pt --allow-missing-images --mask-source none

# Names in mmt_plugin. Where the manual shows a call, its arguments follow.
python:
  - load(_, device=_, weights=_, pretokenized=_, preprocessing=_, tokenizer=_, lowercase=_, escape=_, detokenize=_,
    mask_source=_, allow_missing_images=_)
  - errors.InputError
  - embeddings.debias.all_but_the_top
  - embeddings.debias.localized_centering
  - embeddings.initial.initial_vectors
  - embeddings.inspection.inspect_vectors(_)
  - embeddings.plot.plot_inspections
  - embeddings.prepare.PrepareSettings(debias=_)
  - embeddings.prepare.prepare_vectors(_, _, _, _)
  - embeddings.pretrain.settings.Settings.of(_, dim=_)
  - embeddings.pretrain.training.train_vectors(_, _, _, language=_)
  - embeddings.reading.open_vectors
  - embeddings.reading.read_vectors(_)
  - embeddings.writing.write_vectors
  - evaluation.comparison.compare_systems
  - evaluation.hypotheses.read_hypotheses
  - evaluation.meteor.Meteor.load(_)
  - evaluation.meteor.Meteor.score
  - evaluation.meteor_install.install_meteor
  - evaluation.metrics.bleu
  - evaluation.metrics.chrf
  - evaluation.mismatch.find_mismatches
  - evaluation.rare_words.count_words
  - evaluation.rare_words.plot_word_f1
  - evaluation.rare_words.word_f1
  - evaluation.rare_words.word_f1_image
  - evaluation.runaways.find_runaways
  - evaluation.score_files.score_files(_, _, language=_)
  - evaluation.significance.paired_bootstrap
  - features.backbone.Backbone.from_origin(_)
  - features.convert.import_features
  - features.extract.extract_features
  - features.report.describe_features
  - features.store.FeatureFile(_)
  - inference.export.export_checkpoint
  - inference.export.export_dictionaries
  - inference.probe.probe(_, _)
  - models._adapters.Encoder(_, _, _, _)
  - models.nmt_gru.NmtGru.build_encoder(_, _, _)
  - models.nmt_gru.NmtGru.build_recurrence
  - models.nmt_gru.NmtGruConfig
  - modules.linear.Linear(_, _)
  - study.report.writing.write_report(_)
  - study.run.run_study(_, jobs=_)
  - study.run.study_commands(_)
