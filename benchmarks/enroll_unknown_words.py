"""How well "not understood" works: half of a corpus's intents are enrolled, and held-out speakers
say all of them.

python benchmarks/enroll_unknown_words.py FOLDER... [--speakers 1 --speakers 3] [--repeats 10]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from enrolled import SEED, enrolled

from slurpfood.audio import load_audio
from slurpfood.console import plain_errors
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers
from slurpfood_prep.recordings import read_folder

FIXED_FALSE_ACCEPTS = 0.05


def rates(corpus: pd.DataFrame, draw: Draw, takes: int) -> pd.Series:
    train, _, test = split_speakers(corpus)
    intents = np.random.default_rng([SEED, draw.repeat]).permutation(sorted(set(train["intent"])))
    known = intents[: len(intents) // 2]
    model, advice = enrolled(recordings_of(draw, train[train["intent"].isin(known)], SEED))
    test = test.groupby(["speaker", "intent"]).head(takes)
    answers = model.recognise(list(map(load_audio, test["wav"])))
    heard = pd.DataFrame([(*answer, answer.best_guess) for answer in answers], test.index)
    intent, confidence, guess = heard[0], heard[1], heard[2]
    is_known = test["intent"].isin(known)

    right, false = (intent == test["intent"])[is_known].mean(), intent[~is_known].notna().mean()
    is_sure = confidence > confidence[~is_known].quantile(1 - FIXED_FALSE_ACCEPTS)
    found = {
        "right and accepted": right,
        "false accepts": false,
        "right at 5% false accepts": (is_sure & (guess == test["intent"]))[is_known].mean(),
    }
    for (name, share), rate in zip(list(found.items()), advice.rates or (), strict=False):
        found[f"{name}: as reported"] = rate.value
        found[f"{name}: within the report's interval"] = rate.low <= share <= rate.high
    print(draw, found, file=sys.stderr)
    return pd.Series(found, dtype=float)


def main(
    folders: list[Path],
    speakers: list[int] | None = None,
    shots: int = 3,
    repeats: int = 10,
    takes: int = 7,
) -> None:
    counts, table = speakers or [3], {}
    for folder in folders:  # one at a time, while the encoders remember its test clips
        corpus = read_folder(folder)
        for count in counts:
            draws = [rates(corpus, Draw(count, shots, repeat), takes) for repeat in range(repeats)]
            table[count, folder.name] = 100 * pd.DataFrame(draws).mean()
    for count in counts:
        percent = pd.DataFrame(table)[count].dropna().rename_axis(columns=f"Speakers: {count}")
        print(percent.assign(mean=percent.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
