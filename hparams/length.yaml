# Test sentences that are longer than any in training.
recipe: slots
split: length
