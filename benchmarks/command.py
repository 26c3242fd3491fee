"""Runs a command as a user would, on a sample of a corpus, and measures the whole process."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from slurpfood_prep.prepare import build_split
from slurpfood_prep.split_folder import write_split

TRAIN = Path(__file__).resolve().parents[1] / "train.py"
SLURPFOOD = [sys.executable, "-c", "from slurpfood.cli import main; main()"]


class Cost(NamedTuple):
    cpu_seconds: float
    peak_gb: float


def cost_of(name: str, *command: object, quiet: bool = False) -> Cost:
    output = subprocess.DEVNULL if quiet else None
    process = subprocess.Popen(list(map(str, command)), stdout=output)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


def train(experiment: str, **settings: object) -> Cost:
    options = [f"--{key}={value}" for key, value in settings.items()]
    return cost_of(experiment, sys.executable, TRAIN, experiment, *options, "--noprogressbar")


def write_sample(data_folder: Path, manifests: Path, **sizes: int) -> None:
    """The same random rows of each of the corpus's own partitions, every time."""
    whole, _ = build_split("original", data_folder)
    sample = {name: whole[name].sample(size, random_state=0) for name, size in sizes.items()}
    write_split(sample, manifests, {"name": "sample"})
