# The control for length: the same test, with long sentences in training.
recipe: slots
split: non_length
