"""Time and peak memory of `--encoder=meaning` on the OOV split, from an empty cache, on one thread.

python benchmarks/meaning_run.py DATA_FOLDER [--quick] [--share 1] [--output_folder O]

A share under 1 takes that much of each scenario in each subset, and the same rows every time.
"""

import json
import math
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
import typer
from command import train

from slurpfood.console import plain_errors
from slurpfood_prep.prepare import build_split
from slurpfood_prep.split_folder import write_split

QUICK_SHARE = 0.01


def sample(rows: pd.DataFrame, share: float) -> pd.DataFrame:
    scenarios = rows.sample(frac=1, random_state=0).groupby("scenario")
    return pd.concat(own[: math.ceil(share * len(own))] for _, own in scenarios).sort_index()


def main(
    data_folder: Path,
    share: Annotated[float, typer.Option(min=0.001, max=1, help="Of the rows.")] = 1,
    quick: Annotated[bool, typer.Option(help="A hundredth of them, in a minute.")] = False,
    output_folder: Annotated[Path | None, typer.Option("--output_folder")] = None,
) -> None:
    os.environ |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    whole, _ = build_split("oov", data_folder)
    split = {name: sample(rows, QUICK_SHARE if quick else share) for name, rows in whole.items()}
    with TemporaryDirectory() as scratch:
        manifests, run = Path(scratch, "manifests"), output_folder or Path(scratch, "run")
        write_split(split, manifests, {"name": "sample"})
        folders = {"output_folder": run, "cache_folder": Path(scratch, "cache")}
        cost = train("oov", encoder="meaning", manifests=manifests, **folders)
        accuracy = json.loads((run / "results.json").read_bytes())["tests"]["test"]["accuracy"]
    print(
        f"meaning, {len(split['train'])} sentences and {len(split['test'])} test clips: "
        f"{cost.cpu_seconds / 60:.1f} CPU minutes, {cost.peak_gb:.1f} GB, {accuracy:.1%} right"
    )


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
