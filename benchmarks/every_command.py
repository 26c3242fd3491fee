"""The CPU time and memory of a researcher's commands, on 30 clips a subset and on 300.

    python benchmarks/every_command.py

The clips are the quickstart's, and the model is a frozen whisper-tiny. enroll_scale.py does the
same for a language worker's commands, and preparation.py and report.py at the size of SLURP.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from command import SLURPFOOD, cost_of

from slurpfood.paths import shipped
from slurpfood_prep.prepare import build_split
from slurpfood_prep.split_folder import write_split

SIZES = 30, 300


def commands(clips: int, folder: Path) -> Iterator[list[object]]:
    rows = pd.concat(build_split("original", shipped("corpora/quickstart"))[0].values())
    rows = rows.drop_duplicates("ID").sample(frac=1, random_state=0)
    train, test, dev = rows[:clips], rows[clips : 2 * clips], rows[2 * clips :][:30]
    write_split({"train": train, "dev": dev, "test": test}, folder / "split", {"name": "sample"})
    run, cache = folder / "runs/one", f"--cache_folder={folder / 'cache'}"
    manifest = run / "manifests/test.csv"
    yield ["--help"]
    yield ["audit", folder / "split"]
    yield [
        "train",
        "quickstart",
        f"--manifests={folder / 'split'}",
        f"--output_folder={run}",
        cache,
    ]
    yield ["predict", run / "model", *test["wav"]]
    yield ["evaluate", run / "model", manifest, f"--output_folder={folder / 'evaluated'}"]
    yield ["score", run / "predictions_test.csv", manifest]
    yield ["explain", run, f"--clips={clips // 10}", cache]
    yield ["report", folder / "runs"]
    yield ["export-model", run / "model", folder / "small"]
    yield ["export-recipe", "oov", folder / "recipe"]


def main() -> None:
    print("| Command |", *(f"{size} clips |" for size in SIZES), "\n| --- | --: | --: |")
    with TemporaryDirectory() as scratch:
        for pair in zip(*(commands(size, Path(scratch, str(size))) for size in SIZES), strict=True):
            name = str(pair[0][0])
            costs = [cost_of(name, *SLURPFOOD, *arguments, quiet=True) for arguments in pair]
            print(f"| `{name}` |", *(f"{s:.1f} s, {gb:.1f} GB |" for s, gb in costs), flush=True)


if __name__ == "__main__":
    main()
