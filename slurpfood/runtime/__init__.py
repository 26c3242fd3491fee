"""What a recogniser needs to listen and to answer, without torch.

Exported models carry a copy, so these modules import each other by relative names, and nothing
else of slurpfood's but `slurpfood_prep.errors` and `slurpfood_prep.lengths`.
"""
