# Microphone mismatch, predicting the intent.
recipe: slurp_ood
split: mic
target: intent
