# The SLURPFOOD paper's system. An encoder's file, an experiment's file and the command line
# change it, in that order.

seed: 1234
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]

experiment: slurp_ood  # becomes the name of the experiment's file
output_folder: !ref results/<experiment>/<encoder>_<loss>_<pooling>/<seed>
cache_folder: !applyref:slurpfood.paths.user_cache []
cache_limit_gb: null  # the cache keeps the last limit that it was given; at first, 50
fetch_only: false  # stop once the data and the model are on the disk
script: null  # your own copy of train.py; any key that it reads from hparams is a setting
code_folder: null  # where your modules are, if not beside your YAML or in the current folder

# Data
data_folder: data/slurp  # fetched if it is not there
split: original  # of SLURP; or coffee, coffee_cg or coffee_non_cg
lists: published  # or generated; for CG and double action only
lists_folder: null  # the published lists, if you have them already
split_seed: 1234  # apart from seed, so that every seed meets the same test set
max_pairs: null  # a cap on the double-action training pairs
manifests: null  # a folder with train.csv, dev.csv and test*.csv, instead of all the above
target: scenario  # or intent, or scenario+action for two heads
answers: null  # with several heads, a list of the combinations to choose among; null is all
hold_out: null  # intent or speaker: dev becomes some of them, whole, which training then lacks
score_on: test  # or dev, to compare settings without seeing a test set
speech_only: true  # false hears each recording whole, pauses too, as the paper does

# Rooms and noise, which the paper does not use
augment: false
augment_copies: 2  # each takes as much of the cache as the clean recordings
snr_db: [5, 30]
rooms_folder: null  # impulse responses; simulated if null
noise_folder: null  # recordings of noise; simulated if null
sources: !name:slurpfood.features.sources.audio_sources

# Model
encoder: wavlm
layer: last
frozen_layers: 0  # a count, half or all
output_norm: true
pooling: mean  # or segmented, attentive, or any module of (frames, lengths)
segment_frames: 120

# Training
loss: nll  # or topk, or any callable of (log_probabilities, targets)
top_k: 2
balance: false  # weigh all labels alike, and all intents within a label
name_prior: 0  # how much the heads start from the labels' own names; needs encoder: meaning
head_penalty: 0  # pulls the heads towards that start, or towards zero
number_of_epochs: 30
patience: 0  # stop after this many epochs that better neither dev accuracy nor loss; 0 never
batch_size: 10
least_steps: 0  # an epoch goes over a small corpus again, until it has had so many steps
lr: 5.0e-5
lr_schedule: constant  # or triangle
fast: false
robust: false
cuda_graphs: true  # on a GPU, compile and replay the layers, if a first step agrees with the plain one

# SpeechBrain's own objects, as in its recipes
lr_annealing: null  # a scheduler, in place of lr_schedule
wav_augment: null  # an Augmenter of samples
fea_augment: null  # an Augmenter of the front end's frames
train_logger: null  # such as a TensorboardLogger

opt_class: !name:torch.optim.Adam
    lr: !ref <lr>
    fused: true

when fast=true:
    frozen_layers: half
    number_of_epochs: 2
    lr: 3.0e-4
    lr_schedule: triangle

when frozen_layers=all:  # only the heads learn
    lr: 1.0e-3
    patience: 3

when robust=true:  # chosen on intents and pairs held out from training; see docs/robust.md
    frozen_layers: all
    output_norm: false
    pooling: attentive
    balance: true
    augment: true
    augment_copies: 1
    number_of_epochs: 8
    patience: 0
    batch_size: 32
    least_steps: 60
    lr: 2.0e-3
    lr_schedule: triangle
