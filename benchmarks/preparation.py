"""Times `prepare`, `split` and `audit` as whole commands, on SLURP and on ten copies of it.

    python benchmarks/preparation.py SLURP_FOLDER [--voiced FOLDER]

The annotations are enough. `--voiced` names a corpus in SLURP's layout that has audio, for the
cost of reading headers. Times are CPU seconds of one process, start-up included.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from slurpfood.paths import ROOT
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.slurp import read_slurp

COPIES = 10


def seconds(*arguments: object) -> float:
    command = [sys.executable, "-c", "from slurpfood.cli import main; main()"]
    command += map(str, arguments)
    before = sum(os.times()[2:4])
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(command, check=True, env=one_thread, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - before


def write_copies(corpus: pd.DataFrame, folder: Path) -> Path:
    """A corpus in SLURP's layout, in which each sentence has `COPIES` distinct versions."""
    folder.mkdir()
    for subset, file in {"train": "train", "dev": "devel", "test": "test"}.items():
        sentences = corpus[corpus["subset"] == subset].groupby(
            ["sentence_id", "transcript", "scenario", "action"], sort=False
        )
        entries = (
            {
                "slurp_id": f"{copy}-{sentence_id}",
                "sentence": f"{text} {copy}",
                "scenario": scenario,
                "action": action,
                "recordings": [{"file": f"{copy}-{name}"} for name in names],
            }
            for (sentence_id, text, scenario, action), names in sentences["ID"].agg(list).items()
            for copy in range(COPIES)
        )
        (folder / f"{file}.jsonl").write_text("\n".join(map(json.dumps, entries)))
    return folder


def time_commands(corpus: Path, scratch: Path) -> dict[str, float]:
    output = ["--output_folder", scratch / "split"]
    write_manifest(read_slurp(corpus), scratch / "all.csv")
    times = {"split oov": seconds("split", "oov", scratch / "all.csv", *output)}
    for split in ("oov", "mic", "cg", "da_cg", "original"):
        options = ["--data_folder", corpus, "--no_audio", "--lists", "generated"]
        times[f"prepare {split}"] = seconds("prepare", split, *options, *output)
    return times | {"audit original": seconds("audit", scratch / "split")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slurp", type=Path)
    parser.add_argument("--voiced", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        corpora = {
            "quickstart": ROOT / "corpora" / "quickstart",
            "SLURP": options.slurp,
            "ten times": write_copies(read_slurp(options.slurp), scratch / "copies"),
        }
        times = pd.DataFrame({name: time_commands(at, scratch) for name, at in corpora.items()})
        print(times.assign(ratio=times["ten times"] / times["SLURP"]).round(1))
        if options.voiced:
            command = ["prepare", "original", "--data_folder", options.voiced]
            command += ["--output_folder", scratch / "split"]
            print(
                f"{len(read_slurp(options.voiced)):,} recordings: {seconds(*command):.1f} s, "
                f"and {seconds(*command, '--no_audio'):.1f} s with --no_audio"
            )


if __name__ == "__main__":
    main()
