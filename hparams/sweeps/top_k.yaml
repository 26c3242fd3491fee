# The SLURPFOOD paper's search over TOPK's k. Choose by the dev scores, not the test scores.
experiments: [oov]
encoders: [wavlm]
methods:
    baseline: {}
    top2: {loss: topk, top_k: 2}
    top3: {loss: topk, top_k: 3}
    top4: {loss: topk, top_k: 4}
    top5: {loss: topk, top_k: 5}
    top6: {loss: topk, top_k: 6}
seeds: [1234, 5678]
slurm: {time: 1440, gpus_per_node: 1, cpus_per_task: 4, mem: 32G}
