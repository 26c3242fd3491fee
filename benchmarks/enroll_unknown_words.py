"""How well "not understood" works: half of a corpus's intents are enrolled, and held-out speakers
say all of them.

python benchmarks/enroll_unknown_words.py FOLDER... [--speakers 3] [--shots 3] [--repeats 10]
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

from slurpfood.console import plain_errors
from slurpfood.enrolment.recordings import default_classifier, enrol
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood_prep.recordings import read_folder

SEED = 1234
FALSE_ACCEPTS = 0.05


def answers(classifier: TemplateClassifier, corpus: pd.DataFrame, draw: Draw) -> pd.DataFrame:
    train, _, test = split_speakers(corpus)
    intents = np.random.default_rng([SEED, draw.repeat]).permutation(sorted(set(train["intent"])))
    known = intents[: len(intents) // 2]
    model, _ = enrol(recordings_of(draw, train[train["intent"].isin(known)], SEED), classifier)
    classifier.encode(test)
    heard, closeness = model.large.commands.judge(classifier.steps_of(test))
    return test.assign(
        known=test["intent"].isin(known),
        right=test["intent"] == heard,
        margin=closeness - model.large.commands.threshold,
        repeat=draw.repeat,
    )


def rates(rows: pd.DataFrame) -> pd.Series:
    known, unknown = rows[rows["known"]], rows[~rows["known"]]
    ideal = unknown["margin"].quantile(1 - FALSE_ACCEPTS)
    return pd.Series(
        {
            "right at 5% false accepts": (known["right"] & (known["margin"] > ideal)).mean(),
            "right at the default": (known["right"] & (known["margin"] >= 0)).mean(),
            "false accepts at the default": (unknown["margin"] >= 0).mean(),
        }
    )


def main(folders: list[Path], speakers: int = 3, shots: int = 3, repeats: int = 10) -> None:
    classifier, table = default_classifier(), {}
    for folder in folders:
        corpus = read_folder(folder)
        draws = [answers(classifier, corpus, Draw(speakers, shots, r)) for r in range(repeats)]
        table[folder.name] = pd.concat(map(rates, draws), axis=1).mean(axis=1)
        table[folder.name]["right at 5% over all draws"] = rates(pd.concat(draws)).iloc[0]
    percent = 100 * pd.DataFrame(table)
    print(percent.assign(mean=percent.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
