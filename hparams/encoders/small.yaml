# The first layers of the smallest Whisper: what an enrolled model listens with, and is exported with.
encoder_source: openai/whisper-tiny
layer: 3
frozen_layers: all

backbone: !apply:slurpfood.encoders.whisper.WhisperBackbone.from_source
    source: !ref <encoder_source>
    layer: !ref <layer>
    frozen_layers: all
