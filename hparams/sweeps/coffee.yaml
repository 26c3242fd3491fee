# The paper's three methods on people's speech, fine-tuned: 75 minutes on one core.
experiments: [coffee_non_cg, coffee_cg]
encoders: [wav2vec2]
methods:
    baseline: {}
    topk: {loss: topk}
    segmented: {pooling: segmented}
settings: {fast: true, frozen_layers: half, number_of_epochs: 10}
