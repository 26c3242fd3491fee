# wav2vec2. XLS-R and MMS-300M load the same way.
encoder_source: facebook/wav2vec2-base-960h
adapter: null  # or lora; see docs/encoders.md
adapter_layers: null

backbone: !apply:slurpfood.encoders.wav2vec2.Wav2Vec2Backbone.from_source
    source: !ref <encoder_source>
    layer: !ref <layer>
    frozen_layers: !ref <frozen_layers>
    adapter: !ref <adapter>
    adapter_layers: !ref <adapter_layers>
