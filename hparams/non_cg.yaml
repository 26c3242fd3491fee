# The control for cg: the same test set, with its pairings in training.
recipe: slurp_ood
split: non_cg
