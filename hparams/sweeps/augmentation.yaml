# What rooms and noise do for an acoustic encoder that is trained on the headset alone.
experiments: [mic]
encoders:
    whisper: {frozen_layers: all, number_of_epochs: 5}
methods:
    baseline: {}
    augmented: {augment: true}
