# A grid of S speakers by k recordings. An encoder's file, an experiment's file and the command
# line change it, in that order.

seed: 1234
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]

experiment: kshot  # becomes the name of the experiment's file
output_folder: 'kshot_run'
cache_folder: 'cache'
fetch_only: false  # stop once the data and the model are on the disk

# Data
data_folder: 'recordings'
                           # <speaker>/<intent>/<recording>, or a manifest with those labels
corpus: own  # or fsc, or grabo
intents: all  # or, for those two, the paper's 2 or 4
test_speakers:       # by default the corpus's own, else the last 30% by name
dev_speakers:       # by default the corpus's own, else the next 2 if that leaves 7

# Grid
speakers: [1, 2]
shots: [1, 2]
repeats: 2

# Model
encoder: 'fused'
layer: 1
frozen_layers: all
classifier: !name:slurpfood.kshot.templates.TemplateClassifier
encoder_source: wav2vec2
whisper_source: whisper
whisper_layer: 1
backbone: !new:slurpfood.encoders.fused.FusedBackbone
  wav2vec2: !apply:slurpfood.encoders.wav2vec2.Wav2Vec2Backbone.from_source
    source: !ref <encoder_source>
    layer: !ref <layer>
    frozen_layers: all
  whisper: !apply:slurpfood.encoders.whisper.WhisperBackbone.from_source
    source: !ref <whisper_source>
    layer: !ref <whisper_layer>
    frozen_layers: all
recipe: kshot
