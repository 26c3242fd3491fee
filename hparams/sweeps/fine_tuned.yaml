# The paper's three methods where TOPK can shape the encoder, on a schedule that suits a CPU.
experiments: [oov, cg]
encoders: [whisper]
methods:
    baseline: {}
    topk: {loss: topk}
    segmented: {pooling: segmented}
settings: {fast: true}
