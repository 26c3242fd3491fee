# Whisper's encoder, of any size, on each clip's own length.
encoder_source: openai/whisper-tiny
adapter: null  # or lora; see docs/encoders.md
adapter_layers: null

backbone: !apply:slurpfood.encoders.whisper.WhisperBackbone.from_source
    source: !ref <encoder_source>
    layer: !ref <layer>
    frozen_layers: !ref <frozen_layers>
    adapter: !ref <adapter>
    adapter_layers: !ref <adapter_layers>
