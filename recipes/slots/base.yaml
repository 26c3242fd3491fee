# A speech recogniser, then a text encoder that is fine-tuned to give the intent and tag the entities.
# An experiment's file and the command line change it, in that order. See docs/slots.md.

seed: 1234
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]

experiment: slots  # becomes the name of the experiment's file
output_folder: !ref results/<experiment>/<encoder>/<seed>
cache_folder: !applyref:slurpfood.paths.user_cache []
cache_limit_gb: null
fetch_only: false  # stop once the data and the models are on the disk
script: null  # your own copy of train.py; any key that it reads from hparams is a setting
code_folder: null

# Data
data_folder: data/slurp  # fetched if it is not there
split: original  # or any other of SLURP's that has single recordings
lists: published  # or generated; for cg only
lists_folder: null
split_seed: 1234
manifests: null  # a folder with train.csv, dev.csv and test*.csv, instead of all the above
target: intent
answers: null
hold_out: null
score_on: test  # or dev, to compare settings without seeing a test set
text_only: false  # score only the true transcripts, and need no audio
hypotheses_file: null  # a table of file and asr_text, which then stands in for the recogniser
sources: !name:slurpfood.features.word_sources.word_sources

# Model
encoder: tagger
encoder_source: openai/whisper-small
language: en
text_source: sentence-transformers/all-MiniLM-L12-v2  # any text encoder of BERT's kind
frozen_layers: 0  # of the text encoder: a count, half or all
least_confidence: 0.7  # a less likely entity is left out

backbone: !apply:slurpfood.encoders.meaning.tagger.TaggerBackbone.from_sources
    recogniser: !ref <encoder_source>
    text_encoder: !ref <text_source>
    language: !ref <language>
    frozen_layers: !ref <frozen_layers>

# Training
loss: nll  # of the intent; or any callable of (log_probabilities, targets)
intent_weight: 1.0  # of the intent's loss, beside the tags'
roughen: 0.05  # the share of training words that are dropped, added to or replaced
number_of_epochs: 4
patience: 0
batch_size: 32
least_steps: 50  # an epoch goes over a small corpus again, until it has had so many steps
lr: 2.0e-4  # of the text encoder; lower it for a larger one
head_lr: 5.0e-3
lr_schedule: triangle  # or constant
train_logger: null  # such as a TensorboardLogger

opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    fused: true
