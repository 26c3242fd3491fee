# People's coffee orders, tested clean and in a kitchen's noise. Minutes on a laptop.
recipe: slurp_ood
split: coffee
data_folder: data/coffee  # fetched if it is not there (175 MB)
target: drink+size
encoder: whisper
frozen_layers: all
