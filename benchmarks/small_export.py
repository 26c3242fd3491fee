"""An enrolled model, its small export and a peer: what each costs, and how often it is right.

Half of a corpus's words are enrolled, and held-out speakers say all of them to each system's own
command. Every second draw takes the other half. Times are CPU time on one thread, and the export
runs in a new environment.

pip install openwakeword==0.4.0
python benchmarks/small_export.py FOLDER... [--speakers 3] [--shots 3] [--repeats 4] [--takes 7]
"""

import json
import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import openwakeword_dtw as peer
import pandas as pd
import typer
from command import SLURPFOOD
from packaging.requirements import Requirement

from slurpfood.console import plain_errors
from slurpfood.enrolment.recordings import default_classifier, enrol
from slurpfood.export.code import REQUIREMENTS
from slurpfood.export.model import export_model, megabytes
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers
from slurpfood_prep.recordings import read_folder

SEED = 1234
FULL, SMALL, PEER = "installed model", "small export", "openWakeWord, DTW"
# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """
import os, subprocess, sys
usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2]
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


class Run(NamedTuple):
    answers: pd.DataFrame
    seconds: float
    megabytes: float


def run(command: list, files: list[str]) -> Run:
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    arguments = [sys.executable, "-S", "-c", MEASURE, *command, *files]
    *lines, cost = subprocess.check_output(arguments, env=environment).splitlines()
    return Run(pd.DataFrame(map(json.loads, lines)), *map(float, cost.split()))


def measure(command: list, test: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
    """The cost of a command, and its answers beside the truth."""
    known, unknown = test[test["known"]], test[~test["known"]]
    first = min(run(command, known["wav"].tolist()[:1]).seconds for _ in range(2))
    runs = [run(command, rows["wav"].tolist()) for rows in (known, unknown)]
    further = [1000 * (one.seconds - first) / (len(one.answers) - 1) for one in runs]
    costs = {
        "Memory, MB": max(one.megabytes for one in runs),
        "Start to first answer, s": first,
        "Each further command, ms": further[0],
        "Each further unknown word, ms": further[1],
    }
    answers = pd.concat([one.answers for one in runs]).set_index("file").loc[test["wav"]]
    guess = answers["intent"].fillna(answers.get("best_guess", ""))
    return costs, test.assign(
        right=guess.to_numpy() == test["intent"],
        accepted=answers["intent"].notna().to_numpy(),
        confidence=answers["confidence"].to_numpy(),
    )


def rates(rows: pd.DataFrame, false_accepts: int) -> dict[str, float]:
    """In percent. The last is at the lowest threshold that lets in no more than `false_accepts`."""
    known, unknown = rows[rows["known"]], rows[~rows["known"]]
    limit = unknown["confidence"].nlargest(false_accepts + 1).min()
    right_if_above = known["right"] & (known["confidence"] > limit)
    return {
        "Right, at its own threshold": 100 * (known["right"] & known["accepted"]).mean(),
        "False accepts there": 100 * unknown["accepted"].mean(),
        "Right, at the installed model's false accepts": 100 * right_if_above.mean(),
    }


def compare(train: pd.DataFrame, test: pd.DataFrame, scratch: Path, classifiers: list) -> pd.Series:
    model, small, templates = scratch / "model", scratch / "small", scratch / "peer.npz"
    enrol(train, *classifiers)[0].save(model, "")
    export_model(model, small, recordings=train["wav"].tolist()[:1])
    peer.enrol(train["wav"].tolist(), train["intent"].tolist(), templates)
    sizes = {
        FULL: megabytes(model),
        SMALL: megabytes(small),
        PEER: sum(file.stat().st_size for file in [*peer.WEIGHTS, templates]) / 1e6,
    }
    measured = {
        FULL: measure([*SLURPFOOD, "predict", model], test),
        SMALL: measure([scratch / "bare/bin/python", "-E", small, "predict"], test),
        PEER: measure([sys.executable, peer.__file__, templates], test),
    }
    false_accepts = int(measured[FULL][1].query("not known")["accepted"].sum())
    table = pd.DataFrame(
        {
            name: {"Model, MB": sizes[name], **costs, **rates(rows, false_accepts)}
            for name, (costs, rows) in measured.items()
        }
    )
    table.loc[["Right, at its own threshold", "False accepts there"], PEER] = np.nan  # it has none
    return table.stack()


def installed_megabytes(package: str) -> float:
    """Of a package here, with all that it requires."""
    files, seen, waiting = set(), set(), [Requirement(package)]
    while waiting:
        if (wanted := waiting.pop()) not in seen:
            seen.add(wanted)
            found = distribution(wanted.name)
            files |= {Path(str(file.locate())).resolve() for file in found.files or []}
            for one in map(Requirement, found.requires or []):
                extras = ({"extra": extra} for extra in ["", *wanted.extras])
                waiting += [one] * (not one.marker or any(map(one.marker.evaluate, extras)))
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def bare_environment(folder: Path) -> float:
    """Installs an export's requirements, and gives their size."""
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", folder])
    pip = [sys.executable, "-m", "pip", "--python", folder, "install", "--quiet"]
    subprocess.check_call([*pip, *REQUIREMENTS])
    return megabytes(folder / "lib")


def main(
    folders: list[Path], speakers: int = 3, shots: int = 3, repeats: int = 4, takes: int = 7
) -> None:
    classifiers, tables = [default_classifier(), default_classifier("small")], {}
    with TemporaryDirectory() as name:
        scratch = Path(name)
        packages = {
            FULL: installed_megabytes("slurpfood"),
            SMALL: bare_environment(scratch / "bare"),
            PEER: installed_megabytes("openwakeword"),
        }
        for folder in folders:
            train, _, test = split_speakers(read_folder(folder))
            test, draws = test.groupby(["speaker", "intent"]).head(takes), []
            for repeat in range(repeats):
                random = np.random.default_rng([SEED, repeat // 2])
                known = random.permutation(train["intent"].unique())[repeat % 2 :: 2]
                draw = Draw(speakers, shots, repeat)
                enrolled = recordings_of(draw, train[train["intent"].isin(known)], SEED)
                said = test.assign(known=test["intent"].isin(known))
                draws.append(compare(enrolled, said, scratch, classifiers))
            tables[folder.name] = pd.concat(draws, axis=1).mean(axis=1).unstack(sort=False)
            print(f"{folder.name}\n{tables[folder.name].round(1).to_string()}\n", flush=True)
    mean = sum(tables.values()) / len(tables)
    table = pd.concat([pd.DataFrame({"Installed packages, MB": packages}).T, mean])
    print(f"Mean\n{table.round(1).to_string()}")


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
