# The k-shot paper's four tables, with its phone classifier and with ours.
# It expects the corpora in data/fsc and data/grabo.
experiments:
    fsc_2: {experiment: kshot_fsc, intents: 2}
    fsc_4: {experiment: kshot_fsc, intents: 4}
    grabo_2: {experiment: kshot_grabo, intents: 2}
    grabo_4: {experiment: kshot_grabo, intents: 4}
encoders: [phones, fused]
slurm: {time: 1440, gpus_per_node: 1, cpus_per_task: 4, mem: 32G}
