# Coffee orders whose drinks and sizes are familiar, in unfamiliar pairings.
recipe: slurp_ood
split: coffee_cg
data_folder: data/coffee  # fetched if it is not there (175 MB)
target: drink+size
encoder: whisper
frozen_layers: all
