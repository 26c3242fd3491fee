# Any audio encoder that transformers opens, by its own feature extractor and forward pass.
encoder_source: facebook/data2vec-audio-base
adapter: null  # or lora; see docs/encoders.md
adapter_layers: null

backbone: !apply:slurpfood.encoders.transformers.TransformersBackbone.from_source
    source: !ref <encoder_source>
    layer: !ref <layer>
    frozen_layers: !ref <frozen_layers>
    adapter: !ref <adapter>
    adapter_layers: !ref <adapter_layers>
