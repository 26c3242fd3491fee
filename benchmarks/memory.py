"""Peak memory of fine-tuning whisper-tiny for an epoch, on some clips and on ten times as many.

python benchmarks/memory.py DATA_FOLDER [--clips 300]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from command import train, write_sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--clips", type=int, default=300)
    options, peaks = parser.parse_args(), []
    for clips in (options.clips, 10 * options.clips):
        with TemporaryDirectory() as scratch:
            manifests = Path(scratch, "manifests")
            write_sample(options.data_folder, manifests, train=clips, dev=20, test=20)
            folders = {"manifests": manifests, "output_folder": Path(scratch, "run")}
            cost = train("original", encoder="whisper", number_of_epochs=1, **folders)
            peaks.append(f"{cost.peak_gb:.2f} GB for {clips} clips")
    print("Peak memory:", ", ".join(peaks))


if __name__ == "__main__":
    main()
