"""All that decides a run's result, so that a folder never mixes two runs."""

import hashlib
from typing import Any

import pandas as pd

from slurpfood.cache import content_digest
from slurpfood.experiment import Experiment
from slurpfood.training import processes
from slurpfood_prep.manifest import AUDIO_COLUMNS
from slurpfood_prep.splits import Split

# Data and weights count by their content, so they may move.
FREE_SETTINGS = {
    "experiment",
    "output_folder",
    "data_folder",
    "lists_folder",
    "manifests",
    "cache_folder",
    "cache_limit_gb",
    "fetch_only",
}
DECIDING_RUN_OPTIONS = {
    "precision",
    "eval_precision",
    "max_grad_norm",
    "grad_accumulation_factor",
    "optimizer_step_limit",
    "debug",
}


def fingerprint(experiment: Experiment, split: Split, front_end: str) -> dict[str, Any]:
    """The settings, and digests of the data and of the `front_end`'s identity."""
    settings = {k: v for k, v in experiment.settings.items() if k not in FREE_SETTINGS}
    if settings["lr_schedule"] == "constant":
        del settings["number_of_epochs"]  # more epochs go on from where fewer ended
    return {
        **settings,
        **experiment.definitions,
        **{k: v for k, v in experiment.run_options.items() if k in DECIDING_RUN_OPTIONS},
        **{f"the digest of {name}.csv and its audio": _digest(split[name]) for name in split},
        "the digest of the front end": front_end[:16],
        "the number of processes": processes.place()[1],
    }


def _digest(table: pd.DataFrame) -> str:
    audio = {name: table[name].map(content_digest) for name in AUDIO_COLUMNS if name in table}
    text = table.assign(**audio).drop(columns="duration").to_csv(index=False)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
