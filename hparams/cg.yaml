# Compositional generalisation: familiar scenarios and actions, in unfamiliar pairings.
recipe: slurp_ood
split: cg
