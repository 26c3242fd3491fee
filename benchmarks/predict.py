"""How long models take to load, and then to answer a 2 s recording from its file.

python benchmarks/predict.py MODEL...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import soundfile

from slurpfood.audio import SAMPLE_RATE, decode
from slurpfood.console import plain_errors
from slurpfood.inference import Recogniser
from slurpfood.paths import ROOT

CLIPS = 20
SAMPLES = 2 * SAMPLE_RATE


def write_clips(folder: Path) -> list[Path]:
    speech = map(decode, sorted((ROOT / "corpora/quickstart/slurp_real").iterdir()))
    long_enough = (clip[:SAMPLES] for clip in speech if len(clip) >= SAMPLES)
    paths = [folder / f"{number}.flac" for number in range(CLIPS)]
    for path, clip in zip(paths, long_enough, strict=False):
        soundfile.write(path, clip, SAMPLE_RATE)
    return paths


def main() -> None:
    print("| Model | Loading | First answer | Median | Slowest after the first |")
    print("| --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as scratch:
        clips = write_clips(Path(scratch))
        for folder in sys.argv[1:]:
            times = [perf_counter()]
            recogniser = Recogniser(folder)
            times.append(perf_counter())
            for clip in clips:
                recogniser.recognise(clip)
                times.append(perf_counter())
            loading, first, *rest = np.diff(times)
            answers = " | ".join(f"{1000 * s:.0f} ms" for s in (first, np.median(rest), max(rest)))
            print(f"| {folder} | {loading:.1f} s | {answers} |")


if __name__ == "__main__":
    with plain_errors():
        main()
