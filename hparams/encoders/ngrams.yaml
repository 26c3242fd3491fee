# A baseline: a speech recogniser, then linear heads on character n-grams. See docs/meaning.md.
encoder_source: openai/whisper-small
language: en
hypotheses: 5
ngram_buckets: 4096
from_transcripts: true  # train and dev, if every row has one; never a test set
hypotheses_file: null  # a table of file and asr_text, which then stands in for the recogniser

backbone: !apply:slurpfood.encoders.meaning.MeaningBackbone.from_sources
    recogniser: !ref <encoder_source>
    language: !ref <language>
    hypotheses: !ref <hypotheses>
    ngram_buckets: !ref <ngram_buckets>

sources: !name:slurpfood.features.text_sources.meaning_sources
    from_transcripts: !ref <from_transcripts>
    hypotheses_file: !ref <hypotheses_file>

frozen_layers: all
output_norm: false

# Chosen on intents, and pairs of classes, held out from training.
balance: true
head_penalty: 3.0e-4

number_of_epochs: 10
patience: 0
batch_size: 64
least_steps: 100
lr: 1.0e-3
lr_schedule: triangle
