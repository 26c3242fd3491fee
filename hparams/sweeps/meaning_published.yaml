# SLURP's published test sets from a recogniser's ready output, with no audio.
# Give --hypotheses_file, a table of file and asr_text.
experiments: [oov, da_cg, mic]
encoders: [ngrams, meaning]
