"""`--fast=true` beside full fine-tuning: whisper-tiny on a fixed sample of a corpus like SLURP.

    OMP_NUM_THREADS=1 python benchmarks/fast_setting.py DATA_FOLDER OUTPUT_FOLDER

Each side is one whole command from an empty cache, timed in CPU seconds. The full
side takes half an hour, so a side that is finished in OUTPUT_FOLDER is not run again.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from command import train, write_sample

from slurpfood.statistics import difference_interval, sentences_of
from slurpfood_prep.files import read_json, write_json
from slurpfood_prep.split_folder import read_split
from slurpfood_prep.tables import read_table


def seconds_and_hits(run: Path, manifests: Path, fast: bool) -> tuple[float, np.ndarray]:
    if not (run / "seconds.json").exists():
        with TemporaryDirectory() as cache:
            folders = {"manifests": manifests, "output_folder": run, "cache_folder": cache}
            cost = train("original", encoder="whisper", fast=fast, **folders)
        write_json(cost.cpu_seconds, run / "seconds.json")
    predictions = read_table(run / "predictions_test.csv")
    hits = (predictions["label"] == predictions["prediction"]).to_numpy()
    return read_json(run / "seconds.json"), hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("output_folder", type=Path)
    options = parser.parse_args()
    manifests = options.output_folder / "manifests"
    write_sample(options.data_folder, manifests, train=3000, dev=500, test=1500)
    full_seconds, full = seconds_and_hits(options.output_folder / "full", manifests, fast=False)
    fast_seconds, fast = seconds_and_hits(options.output_folder / "fast", manifests, fast=True)
    gain = difference_interval(fast, full, sentences_of(read_split(manifests)["test"]))
    print(f"Full: {full.mean():.1%} in {full_seconds:.0f} s")
    print(f"Fast: {fast.mean():.1%} in {fast_seconds:.0f} s, {full_seconds / fast_seconds:.1f}x")
    print(f"Fast less full: {gain.value:+.1%} ({gain.low:+.1%} to {gain.high:+.1%})")


if __name__ == "__main__":
    main()
