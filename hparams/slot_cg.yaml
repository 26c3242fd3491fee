# Familiar slot types, in combinations that training never shows.
recipe: slots
split: slot_cg
