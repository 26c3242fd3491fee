# Double action: two recordings of one scenario, whose actions never met in training.
recipe: slurp_ood
split: da_cg
