# The control for coffee_cg: the same test set, with its pairings in training.
recipe: slurp_ood
split: coffee_non_cg
data_folder: data/coffee  # fetched if it is not there (175 MB)
target: drink+size
encoder: whisper
frozen_layers: all
