# The intent and the entities of each command, on SLURP's own split.
recipe: slots
