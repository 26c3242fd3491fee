# Table 2 in miniature, on the corpus that ships with slurpfood. Only the heads learn.
experiments:
    non_oov: {experiment: quickstart, split: non_oov}
    oov: {experiment: quickstart, split: oov}
    mic: {experiment: quickstart, split: mic}
encoders: [whisper]
methods:
    baseline: {}
    topk: {loss: topk}
seeds: [1, 2]
settings: {frozen_layers: all, lr: 0.001, number_of_epochs: 20}
