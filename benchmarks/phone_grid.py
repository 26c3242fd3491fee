"""The CNN-LSTM's whole grid in one process, beside one fresh process for each cell.

    python benchmarks/phone_grid.py DATA_FOLDER NEW_OUTPUT_FOLDER [--key=value ...]

Run the grid once before, so that both sides read their phones from the cache. Only three cells
get a fresh process. Their mean size is the grid's, so their mean time stands for every cell.
"""

import resource
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from slurpfood.paths import ROOT

CELLS = 7 * 7
FRESH_CELLS = [(2, 2), (4, 4), (4, 7)]


def cpu_seconds(output_folder: Path, *options: str) -> float:
    data_folder, _, *given = sys.argv[1:]
    places = [f"--data_folder={data_folder}", f"--output_folder={output_folder}"]
    command = [sys.executable, str(ROOT / "train.py"), "kshot", "--encoder=phones"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, *places, *given, *options], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True)  # a folder with draws in it would be resumed, not timed
    together = cpu_seconds(folder)
    with TemporaryDirectory() as scratch:
        one_cell = fmean(
            cpu_seconds(Path(scratch, f"{s}_{k}"), f"--speakers=[{s}]", f"--shots=[{k}]")
            for s, k in FRESH_CELLS
        )
    print(f"The grid in one process: {together:.0f} s of CPU")
    print(f"A fresh process for each cell: {CELLS} x {one_cell:.1f} s")
    print(f"{CELLS * one_cell / together:.1f} times as fast")


if __name__ == "__main__":
    main()
