"""All that decides a run's result, so that a folder never mixes two runs."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from slurpfood.cache import content_digest
from slurpfood.experiment import Experiment
from slurpfood.training import processes
from slurpfood.training.sources import Source
from slurpfood_prep.manifest import AUDIO_COLUMNS
from slurpfood_prep.splits import Split

# Data and weights count by their content, so they may move.
FREE_SETTINGS = {
    "experiment",
    "output_folder",
    "data_folder",
    "lists_folder",
    "manifests",
    "rooms_folder",
    "noise_folder",
    "hypotheses_file",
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


def fingerprint(
    experiment: Experiment, split: Split, sources: Mapping[str, Source]
) -> dict[str, Any]:
    """The settings, and digests of the data and of the front ends' identities."""
    front_ends = [own.identity for name in split for own in sources[name].front_ends]
    settings = {k: v for k, v in experiment.settings.items() if k not in FREE_SETTINGS}
    if settings["lr_schedule"] == "constant":
        del settings["number_of_epochs"]  # more epochs go on from where fewer ended
    return {
        **settings,
        **experiment.definitions,
        **{k: v for k, v in experiment.run_options.items() if k in DECIDING_RUN_OPTIONS},
        **{
            f"the digest of {name}.csv and its audio": _digest_of_rows(split[name], sources[name])
            for name in split
        },
        "the digest of the front end": table_digest(" ".join(front_ends)),
        "the number of processes": processes.place()[1],
    }


def _digest_of_rows(table: pd.DataFrame, source: Source) -> str:
    digest = content_digest if source.kind == "audio" else os.path.basename
    audio = {name: table[name].map(digest) for name in AUDIO_COLUMNS if name in table}
    return table_digest(table.assign(**audio).drop(columns="duration").to_csv(index=False))


def table_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
