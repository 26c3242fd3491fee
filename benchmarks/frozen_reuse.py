"""A frozen encoder's first run beside a second seed, method and split, which find it cached.

OMP_NUM_THREADS=1 python benchmarks/frozen_reuse.py DATA_FOLDER [--encoder whisper]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from command import train

LATER_RUNS = {
    "seed": ("original", {"seed": 1}),
    "method": ("original", {"loss": "topk", "pooling": "segmented"}),
    "split": ("oov", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--encoder", default="whisper")
    with TemporaryDirectory() as scratch:
        common = vars(parser.parse_args()) | {"frozen_layers": "all", "cache_folder": scratch}
        first = train("original", output_folder=Path(scratch, "first"), **common).cpu_seconds
        later = {
            name: train(experiment, output_folder=Path(scratch, name), **common, **changes)
            for name, (experiment, changes) in LATER_RUNS.items()
        }
    print(f"Frozen, first run: {first:.0f} CPU seconds")
    for name, (seconds, _) in later.items():
        print(f"Frozen, another {name}: {seconds:.1f} s, {first / seconds:.1f}x")


if __name__ == "__main__":
    main()
