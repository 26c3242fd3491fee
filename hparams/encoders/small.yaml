# Two early layers of Whisper side by side: what an enrolled model searches sound with, and is
# exported with. It is 14 MB in 8 bits; openai/whisper-tiny is 9 MB, and confuses like words more.
encoder_source: openai/whisper-base
layer: 4
layers: [2, !ref <layer>]
frozen_layers: all

backbone: !new:slurpfood.encoders.small.SmallBackbone
    layers: !ref <layers>
    whisper: !apply:slurpfood.encoders.whisper.WhisperBackbone.from_source
        source: !ref <encoder_source>
        layer: !ref <layer>
        frozen_layers: all
