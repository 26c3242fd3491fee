# Microphone mismatch: trained on the headset, tested on it and at a distance.
recipe: slurp_ood
split: mic
