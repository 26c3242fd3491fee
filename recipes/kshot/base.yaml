# A grid of S speakers by k recordings. An encoder's file, an experiment's file and the command
# line change it, in that order.

seed: 1234
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]

experiment: kshot  # becomes the name of the experiment's file
output_folder: !ref results/<experiment>/<encoder>_<intents>/<seed>
cache_folder: !applyref:slurpfood.paths.user_cache []
fetch_only: false  # stop once the data and the model are on the disk
script: null  # your own copy of train.py; any key that it reads from hparams is a setting
code_folder: null  # where your modules are, if not beside your YAML or in the current folder

# Data
data_folder: !PLACEHOLDER  # <speaker>/<intent>/<recording>, or a manifest with those labels
corpus: own  # or fsc, or grabo
intents: all  # or, for those two, the paper's 2 or 4
test_speakers: null  # by default the corpus's own, else the last 30% by name
dev_speakers: null  # by default the corpus's own, else the next 2 if that leaves 7

# Grid
speakers: [1, 2, 3, 4, 5, 6, 7]
shots: [1, 2, 3, 4, 5, 6, 7]
repeats: 3

# Model
encoder: fused
layer: last
frozen_layers: all
classifier: !name:slurpfood.kshot.growing.GrowingClassifier
