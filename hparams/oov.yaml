# Out of vocabulary: the test set's intents are never trained on, though their scenarios are.
recipe: slurp_ood
split: oov
