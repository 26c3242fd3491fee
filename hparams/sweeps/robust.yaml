# The robust setting beside the paper's method on the same frozen encoder, on each shift and control.
experiments: [coffee_non_cg, coffee_cg, non_oov, oov, non_cg, cg, mic]
encoders: [whisper]
methods:
    baseline: {}
    robust: {robust: true}
settings: {encoder_source: openai/whisper-base, frozen_layers: all}
