# WavLM, the paper's encoder.
encoder_source: microsoft/wavlm-base-plus

backbone: !apply:slurpfood.encoders.wav2vec2.Wav2Vec2Backbone.from_source
    source: !ref <encoder_source>
    layer: !ref <layer>
    frozen_layers: !ref <frozen_layers>
