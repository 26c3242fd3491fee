"""Two `predict` jobs at once, and one alone, with the default threads and with one thread each.

python benchmarks/two_jobs.py [MODEL] [--rounds 3]

Each job answers the quickstart's 714 recordings. Without a model, one is trained on them.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
from command import SLURPFOOD, train

from slurpfood.paths import ROOT

RECORDINGS = ROOT / "corpora/quickstart/slurp_real"


def seconds_of(jobs: int, arguments: list[Path], **settings: str) -> float:
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key} | settings
    command, started = [*SLURPFOOD, "predict", *map(str, arguments)], time.perf_counter()
    running = [
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for _ in range(jobs)
    ]
    if any(job.wait() for job in running):
        sys.exit("predict failed")
    return time.perf_counter() - started


def main(model: Annotated[Path | None, typer.Argument()] = None, rounds: int = 3) -> None:
    with TemporaryDirectory() as run:
        if not model:
            train("quickstart", output_folder=run)
        arguments = [model or Path(run, "model"), RECORDINGS]
        alone, together = (
            np.median(
                [
                    seconds_of(jobs, arguments) / seconds_of(jobs, arguments, OMP_NUM_THREADS="1")
                    for _ in range(rounds)
                ]
            )
            for jobs in (1, 2)
        )
    print(f"{together:.2f} times as long as on one thread each; a job alone {alone:.2f}")


if __name__ == "__main__":
    typer.run(main)
