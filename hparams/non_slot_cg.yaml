# The control for slot_cg: the same test, with its combinations in training.
recipe: slots
split: non_slot_cg
