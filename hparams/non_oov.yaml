# The control for oov: the same test set, with its intents back in training.
recipe: slurp_ood
split: non_oov
