"""Time `slurpfood report` on made-up runs as large as SLURP's, beside reading their files.

python benchmarks/report.py [RUNS]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path
from shutil import copytree

import numpy as np
import pandas as pd

from slurpfood.paths import ROOT
from slurpfood_prep.files import write_json
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.tables import write_table

SCENARIOS = np.array([f"scenario{number}" for number in range(18)])
# Each split's control, its training rows, the rows of its tests, and the accuracy to make up.
SPLITS = {
    "non_oov": (None, 36_287, {"test": 3444}, 0.85),
    "oov": ("non_oov", 36_286, {"test": 3444}, 0.53),
    "non_cg": (None, 29_750, {"test": 1480}, 0.81),
    "cg": ("non_cg", 32_651, {"test": 1480}, 0.61),
    "da_non_cg": (None, 36_064, {"test": 3500}, 0.89),
    "da_cg": ("da_non_cg", 36_064, {"test": 3500}, 0.83),
    "mic": (None, 24_209, {"test_headset": 5552, "test_other": 5552}, 0.8),
    "original": (None, 50_627, {"test": 13_078}, 0.86),
}


def made_up_manifest(name: str, size: int, pairs: bool, actions: range) -> pd.DataFrame:
    random = np.random.default_rng(size)
    audio = [str(path) for path in (ROOT / "corpora" / "quickstart").rglob("*.opus")]
    table = pd.DataFrame({"ID": [f"{name}-{row}" for row in range(size)], "duration": 3.0})
    sentences = random.integers(0, size // 4, size)
    table["scenario"] = SCENARIOS[sentences % len(SCENARIOS)]
    for suffix in ("", "_2") if pairs else ("",):
        action = np.array(actions)[sentences // len(SCENARIOS) % len(actions)]
        table["wav" + suffix] = random.choice(audio, size)
        table["sentence_id" + suffix] = sentences
        table["transcript" + suffix] = [f"this is made-up sentence {n}" for n in sentences]
        table["intent" + suffix] = table["scenario"] + "_action" + action.astype(str)
        sentences = random.integers(0, size // 4, size)
    return table


def make_runs(root: Path, scratch: Path, count: int) -> None:
    tests = {}
    for split, (_, train_rows, sizes, _) in SPLITS.items():
        pairs = split.startswith("da_")
        train = made_up_manifest("train", train_rows, pairs, range(2))
        write_manifest(train, scratch / split / "train.csv")
        for name, size in sizes.items():
            tests[split, name] = made_up_manifest(name, size, pairs, range(1, 3))
            write_manifest(tests[split, name], scratch / split / f"{name}.csv")

    random = np.random.default_rng(0)
    for system, seed, split in islice(product(range(count), (1, 2), SPLITS), count):
        control, _, sizes, accuracy = SPLITS[split]
        folder = root / split / f"encoder{system}" / f"seed_{seed}"
        copytree(scratch / split, folder / "manifests", copy_function=os.link)
        for name, size in sizes.items():
            test = tests[split, name]
            guess = random.choice(SCENARIOS, size)
            said = np.where(random.random(size) < accuracy + system / 1000, test["scenario"], guess)
            table = {"ID": test["ID"], "label": test["scenario"], "prediction": said}
            predictions = pd.DataFrame(table).assign(confidence=random.random(size))
            write_table(predictions, folder / f"predictions_{name}.csv")
        losses = enumerate(2 / np.arange(1, 31) + random.random(30) / 10, start=1)
        results = {
            "format": 1,
            "split": {"name": split, "control": control},
            "tests": {name: {} for name in sizes},
            "settings": {"encoder": f"encoder{system}", "seed": seed},
            "history": [
                {"epoch": e, "train_loss": x, "dev_loss": x + 0.2, "dev_accuracy": 1 - x / 3}
                for e, x in losses
            ],
        }
        write_json(results, folder / "results.json")


def timed(title: str, code: str, *arguments: str) -> float:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, cpu = time.perf_counter(), cpu_seconds()
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, stdout=subprocess.DEVNULL)
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    print(f"{title:40}{wall:6.2f} s, {cpu:6.2f} s of CPU")
    return cpu


def main() -> None:
    slurpfood = "from slurpfood.cli import main; main()"
    read_all = (
        "import sys, pathlib, pandas\n"
        "for path in pathlib.Path(sys.argv[1]).rglob('*.csv'): pandas.read_csv(path)"
    )
    with tempfile.TemporaryDirectory() as scratch:
        root, count = Path(scratch, "runs"), int(sys.argv[1]) if len(sys.argv) > 1 else 42
        make_runs(root, Path(scratch), count)
        timed("slurpfood report --help", slurpfood, "report", "--help")
        reading = timed("pandas reading the runs' CSV files", read_all, str(root))
        report = timed(f"slurpfood report, {count} runs", slurpfood, "report", str(root))
        print(f"Report / reading: {report / reading:.1f}")
        print(f"Peak: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3:.0f} MB")
        print(f"Page: {(root / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
