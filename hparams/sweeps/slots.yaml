# What new combinations of slots, and longer sentences, cost a tagger. On the true transcripts, so
# it needs no audio. Add --text_only=false to hear the test sets too.
experiments: [non_slot_cg, slot_cg, non_length, length]
settings: {text_only: true}
