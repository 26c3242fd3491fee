"""Hands an experiment to the script that trains it."""

import runpy
import sys
from collections.abc import Sequence

from slurpfood.config.experiment import USAGE, Experiment, importable


def launch(arguments: Sequence[str]) -> None:
    """Run the experiment's own `script`, or else the train.py of the recipe that it names."""
    if asked := {"--help", "-h"}.intersection(arguments):
        named = [argument for argument in arguments if argument not in asked]
        print(USAGE, Experiment.from_arguments(named).text if named else "", sep="\n\n", end="")
        return
    experiment = Experiment.from_arguments(arguments)
    callers_arguments, sys.argv = sys.argv, [str(experiment.script), *arguments]
    try:
        with importable(experiment.code_folders):
            runpy.run_path(str(experiment.script), run_name="__main__")
    finally:
        sys.argv = callers_arguments
