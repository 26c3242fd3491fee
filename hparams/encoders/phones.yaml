# The k-shot paper's system: phones, then an embedding, a convolution and an LSTM.
encoder_source: allosaurus  # or an Allosaurus folder, or any Hugging Face CTC model
phone_language: ipa  # an ISO 639-3 code keeps Allosaurus to that language's phones
lstm_layers: 1  # or 2

batch_size: 32
lr: 1.0e-3

backbone: !apply:slurpfood.encoders.phones.PhoneBackbone.from_source
    source: !ref <encoder_source>
    lstm_layers: !ref <lstm_layers>
    language: !ref <phone_language>
    cache_folder: !ref <cache_folder>

when recipe=kshot:
    lr: 6.0e-3
    number_of_epochs: 4
    least_steps: 24  # a small draw gets more epochs, until it has had this many batches
    phone_units: 0  # how many runs of phones SentencePiece may join into units

    classifier: !name:slurpfood.kshot.phones.PhoneClassifier
        number_of_epochs: !ref <number_of_epochs>
        batch_size: !ref <batch_size>
        lr: !ref <lr>
        least_steps: !ref <least_steps>
        phone_units: !ref <phone_units>
