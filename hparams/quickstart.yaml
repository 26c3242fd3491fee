# The SLURP recipe in a minute, on the small synthetic corpus that ships with slurpfood.
# Try another shift with --split=oov, cg, da_cg or mic.
recipe: slurp_ood
data_folder: !applyref:slurpfood.paths.shipped [corpora/quickstart]
lists: generated
encoder: whisper
frozen_layers: all
