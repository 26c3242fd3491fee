# Middle layers of wav2vec2 and Whisper side by side, where frames tell most about sounds and
# least about speakers. Both are frozen.
encoder_source: facebook/wav2vec2-base-960h  # or any WavLM or HuBERT
layer: 5
whisper_source: openai/whisper-base
whisper_layer: 4
frozen_layers: all

backbone: !new:slurpfood.encoders.fused.FusedBackbone
    wav2vec2: !apply:slurpfood.encoders.wav2vec2.Wav2Vec2Backbone.from_source
        source: !ref <encoder_source>
        layer: !ref <layer>
        frozen_layers: all
    whisper: !apply:slurpfood.encoders.whisper.WhisperBackbone.from_source
        source: !ref <whisper_source>
        layer: !ref <whisper_layer>
        frozen_layers: all
