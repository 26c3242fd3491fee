#!/usr/bin/env python3
"""Intent recognition from k recordings by each of S speakers, tested on other speakers.

    python train.py hparams/kshot.yaml --data_folder=recordings [--encoder=phones]

The experiment is that of "On Spoken Language Understanding Systems for Low Resourced Languages".
"""

import sys
from typing import Any

from slurpfood.config.checks import counts, names
from slurpfood.config.experiment import Experiment
from slurpfood.console import plain_errors
from slurpfood.kshot.corpus import check_subsets, read_corpus
from slurpfood.kshot.draws import Subsets, split_speakers
from slurpfood.kshot.grid import Grid
from slurpfood.kshot.published import LISTERS, published_subsets
from slurpfood.kshot.results import write_results
from slurpfood.runs.fingerprint import deciding_code, deciding_settings, table_digest
from slurpfood.runs.folder import claim, logged, run_folder
from slurpfood.runs.identity import Fingerprint
from slurpfood.training import processes
from slurpfood.training.run_options import check_grid_options

# A draw's score does not depend on the rest of the grid, so a grid may grow.
GRID_SETTINGS = {"speakers", "shots", "repeats"}


def plan(hparams: dict[str, Any], debug: bool = False) -> Grid:
    """Check the corpus, and lay out the grid: with `debug`, one draw of its smallest cell."""
    speakers, shots = counts(hparams, "speakers"), counts(hparams, "shots")
    repeats = hparams["repeats"]
    if debug:
        speakers, shots, repeats = [min(speakers)], [min(shots)], 1
    corpus, folder, intents = hparams["corpus"], hparams["data_folder"], hparams["intents"]
    held_out = names(hparams["test_speakers"]), names(hparams["dev_speakers"])
    if corpus in LISTERS:
        subsets, unusable = published_subsets(corpus, str(folder), intents, *held_out)
    else:
        subsets, unusable = split_speakers(read_corpus(folder, corpus, intents), *held_out), []
        check_subsets(subsets)
    return Grid(subsets, speakers, shots, repeats, hparams["seed"], unusable)


def fingerprint(experiment: Experiment, subsets: Subsets, front_end: str) -> Fingerprint:
    """All that decides a draw's score."""
    return Fingerprint(
        deciding_settings(experiment, also_free=GRID_SETTINGS),
        code=deciding_code(experiment),
        front_end=front_end[:16],
        subsets={name: table_digest(rows) for name, rows in subsets._asdict().items()},
    )


def main() -> None:
    experiment = Experiment.from_arguments(sys.argv[1:], script=__file__)
    experiment.check()
    grid = plan(experiment.settings, experiment.run_options.get("debug", False))
    with processes.started(experiment.run_options) as run_opts:
        hparams = experiment.load()
        if hparams["fetch_only"]:
            return
        check_grid_options(experiment.run_options, trains=not hparams["backbone"].is_frozen)
        backbone, folder = hparams["backbone"], run_folder(hparams, run_opts)
        classifier = hparams["classifier"](
            backbone=backbone, cache_folder=hparams["cache_folder"], run_options=run_opts
        )
        if not processes.is_main():
            grid.run(classifier, folder)
            return
        with (
            claim(folder, fingerprint(experiment, grid.subsets, backbone.identity())),
            logged(folder),
        ):
            experiment.save(folder)
            write_results(folder, experiment, grid, grid.run(classifier, folder))


if __name__ == "__main__":
    with plain_errors():
        main()
