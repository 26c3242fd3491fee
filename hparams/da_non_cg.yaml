# The control for da_cg: the same test set, with its pairs of actions in training.
recipe: slurp_ood
split: da_non_cg
