"""All that decides a run's result, so that a folder never mixes two runs."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from slurpfood.config.experiment import Experiment
from slurpfood.features.code_digest import (
    SCRIPT,
    code_digest,
    loaded_module,
    modules_behind,
    modules_in_yaml,
)
from slurpfood.features.sources import Source
from slurpfood.runs.identity import OF_ENTITIES, Fingerprint
from slurpfood.runs.provenance import process_count
from slurpfood_prep.digest import content_digest, digest
from slurpfood_prep.entities import ENTITIES
from slurpfood_prep.errors import InputError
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
    "cuda_graphs",
    "train_logger",
    "script",
    "code_folder",
}
DECIDING_RUN_OPTIONS = {
    "precision",
    "eval_precision",
    "max_grad_norm",
    "grad_accumulation_factor",
    "optimizer_step_limit",
    "skip_nonfinite_grads",
    "debug",
    "debug_batches",
    "debug_epochs",
}


def fingerprint(
    experiment: Experiment, split: Split, sources: Mapping[str, Source], *parts: object
) -> Fingerprint:
    """The settings, and digests of the code, the data and the front ends' identities."""
    front_ends = [own.identity for name in split for own in sources[name].front_ends]
    heard = {name for name in split if sources[name].kind == "audio"}
    settings = deciding_settings(experiment)
    if takes_more_epochs(experiment):
        del settings["number_of_epochs"]
    subsets = {name: table_digest(table, name in heard) for name, table in split.items()}
    if experiment.recipe == "slots":
        subsets |= {
            OF_ENTITIES.format(name): digest("\n".join(table[ENTITIES]), 16)
            for name, table in split.items()
        }
    return Fingerprint(
        settings,
        code=deciding_code(experiment, *parts),
        front_end=digest(" ".join(front_ends), 16),
        subsets=subsets,
        processes=process_count(),
    )


def takes_more_epochs(experiment: Experiment) -> bool:
    """Whether a longer run begins as a shorter one does, and so can go on from it."""
    is_planned = "<number_of_epochs>" in " ".join(experiment.definitions.values())
    return experiment.settings["lr_schedule"] == "constant" and not is_planned


def deciding_settings(experiment: Experiment, also_free: Collection[str] = ()) -> dict[str, Any]:
    """The values, objects and run options that can change a result."""
    options = {k: v for k, v in experiment.run_options.items() if k in DECIDING_RUN_OPTIONS}
    settings = experiment.settings | experiment.definitions | options
    return {k: v for k, v in settings.items() if k not in FREE_SETTINGS and k not in also_free}


def deciding_code(experiment: Experiment, *parts: object) -> str:
    """A digest of the running recipe, of all that its YAML names, and of any other `parts`."""
    named = modules_in_yaml(experiment.text, experiment.code_folders)
    roots = [*loaded_module(SCRIPT), *named, *modules_behind(*parts)]
    return code_digest(roots, experiment.code_folders)


def table_digest(table: pd.DataFrame, heard: bool = True) -> str:
    """A digest of the rows, with each recording's content or, if it is not `heard`, its name.

    Entities are left out, as they make no other test set for a model of intents.
    """
    describe = _content_if_any if heard else os.path.basename
    audio = {name: table[name].map(describe) for name in AUDIO_COLUMNS if name in table}
    rows = table.assign(**audio).drop(columns=["duration", ENTITIES], errors="ignore")
    return digest(rows.sort_index(axis="columns").to_csv(index=False), 16)


def _content_if_any(recording: str) -> str:
    try:
        return content_digest(recording)
    except InputError:  # a published corpus may lack a few
        return ""
