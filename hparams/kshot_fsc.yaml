# The k-shot paper on Fluent Speech Commands, tested on the publisher's ten test speakers.
recipe: kshot
encoder: phones
corpus: fsc
data_folder: data/fsc
intents: 2  # or 4, or all
