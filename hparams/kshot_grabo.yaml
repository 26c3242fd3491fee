# The k-shot paper on Grabo. It does not name its speakers, so these are the last four.
recipe: kshot
encoder: phones
corpus: grabo
data_folder: data/grabo
intents: 2  # or 4, or all
dev_speakers: [pp9, pp10]
test_speakers: [pp11, pp12]
