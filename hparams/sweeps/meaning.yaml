# The meaning encoder beside the paper's method and the n-gram baseline, all on one frozen Whisper.
experiments: [original, non_oov, oov, non_cg, cg, da_non_cg, da_cg, mic]
encoders: [whisper, ngrams, meaning]
settings: {encoder_source: openai/whisper-small, frozen_layers: all}
