# The SLURPFOOD paper's search over the segments' size, in frames of 20 ms.
# Choose by the dev scores, not the test scores.
experiments: [oov]
encoders: [wavlm]
methods:
    baseline: {}
    segments20: {pooling: segmented, segment_frames: 20}
    segments40: {pooling: segmented, segment_frames: 40}
    segments60: {pooling: segmented, segment_frames: 60}
    segments80: {pooling: segmented, segment_frames: 80}
    segments100: {pooling: segmented, segment_frames: 100}
    segments120: {pooling: segmented, segment_frames: 120}
    segments140: {pooling: segmented, segment_frames: 140}
seeds: [1234, 5678]
slurm: {time: 1440, gpus_per_node: 1, cpus_per_task: 4, mem: 32G}
