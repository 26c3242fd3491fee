# The SLURPFOOD paper's system. An encoder's file, an experiment's file and the command line
# change it, in that order.

seed: 1234
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]

experiment: original   # becomes the name of the experiment's file
output_folder: 'run'
cache_folder: 'cache'
cache_limit_gb:       # the cache keeps the last limit that it was given; at first, 50
fetch_only: false  # stop once the data and the model are on the disk

# Data
data_folder: data/slurp  # fetched if it is not there
split: original
lists: published  # or generated; for CG and double action only
lists_folder:       # the published lists, if you have them already
split_seed: 1234  # apart from seed, so that every seed meets the same test set
max_pairs:       # a cap on the double-action training pairs
manifests: '.'   # a folder with train.csv, dev.csv and test*.csv, instead of all the above
target: scenario  # or intent, or scenario+action for two heads
hold_out:       # intent or speaker: dev becomes some of them, whole, which training then lacks
score_on: test  # or dev, to compare settings without seeing a test set

# Rooms and noise, which the paper does not use
augment: false
augment_copies: 2  # each takes as much of the cache as the clean recordings
snr_db: [5, 30]
rooms_folder:       # impulse responses; simulated if null
noise_folder:       # recordings of noise; simulated if null
sources: !name:slurpfood.training.sources.audio_sources

# Model
encoder: 'whisper'
layer: last
frozen_layers: all # a count, half or all
output_norm: true
pooling: mean  # or segmented
segment_frames: 120

# Training
loss: nll  # or topk
top_k: 2
balance: false  # weigh all labels alike, and all intents within a label
name_prior: 0  # how much the heads start from the labels' own names; needs encoder: meaning
head_penalty: 0  # pulls the heads towards that start, or towards zero
number_of_epochs: 2
patience: 3  # stop after this many epochs that better neither dev accuracy nor loss; 0 never
batch_size: 10
lr: 1.0e-3
lr_schedule: constant  # or triangle
fast: false

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>
  fused: true

encoder_source: 'whisper'
backbone: !apply:slurpfood.encoders.whisper.WhisperBackbone.from_source
  source: !ref <encoder_source>
  layer: !ref <layer>
  frozen_layers: !ref <frozen_layers>
recipe: slurp_ood
