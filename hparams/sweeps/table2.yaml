# Table 2 of the SLURPFOOD paper: three methods on every shift and its control.
experiments: [non_oov, oov, non_cg, cg, da_non_cg, da_cg, mic]
encoders: [wavlm]
methods:
    baseline: {}
    topk: {loss: topk}
    segmented: {pooling: segmented}
seeds: [1234, 5678]
slurm: {time: 1440, gpus_per_node: 1, cpus_per_task: 4, mem: 32G}
