# The systems of meaning.yaml on people's coffee orders.
experiments: [coffee_non_cg, coffee_cg]
encoders: [whisper, ngrams, meaning]
settings: {encoder_source: openai/whisper-small, frozen_layers: all}
