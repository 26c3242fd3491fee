"""Which test clips get explained."""

from pathlib import Path

import pandas as pd

from slurpfood.explain.journal import key_of
from slurpfood.runs.folder import MANIFEST, MODEL, RESULTS
from slurpfood.runs.reader import read_results
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import read_manifest


def sample_of(run: Path, size: int | None, seed: int) -> pd.DataFrame:
    """The first `size` rows of each of a run's test sets, named in the column `test`.

    The order depends on the seed and the IDs alone. So a run and its control get the same
    sample, and a larger sample holds a smaller one.
    """
    if not (run / RESULTS).is_file():
        raise InputError(f"{run} is not the output folder of a finished run: it has no {RESULTS}")
    tests = read_results(run).get("tests")
    if not tests or not (run / MODEL).is_dir():
        raise InputError(f"{run} holds no model. Only runs of the SLURP recipe can be explained.")
    samples = [
        read_manifest(run / MANIFEST.format(test), of_a_run=True)
        .sort_values("ID", key=lambda names: names.map(lambda name: key_of(seed, name)))
        .assign(test=test)[:size]
        for test in tests
    ]
    return pd.concat(samples, ignore_index=True).fillna("")
