# SLURP's own partitions, with no shift.
recipe: slurp_ood
split: original
