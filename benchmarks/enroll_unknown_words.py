"""How well "not understood" works: half of a corpus's intents are enrolled, and held-out speakers
say all of them.

python benchmarks/enroll_unknown_words.py FOLDER... [--speakers 1 --speakers 3] [--repeats 10]
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from slurpfood.audio import load_audio
from slurpfood.console import plain_errors
from slurpfood.enrolment.model import BackboneEncoder
from slurpfood.enrolment.recordings import default_classifier, enrol
from slurpfood.enrolment.threshold import expected_rates
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood_prep.recordings import read_folder

SEED = 1234


def rates(
    classifiers: list[TemplateClassifier], corpus: pd.DataFrame, draw: Draw, takes: int
) -> pd.Series:
    train, _, test = split_speakers(corpus)
    intents = np.random.default_rng([SEED, draw.repeat]).permutation(sorted(set(train["intent"])))
    known = intents[: len(intents) // 2]
    recordings = recordings_of(draw, train[train["intent"].isin(known)], SEED)
    model, advice = enrol(recordings, *classifiers)
    test = test.groupby(["speaker", "intent"]).head(takes)
    heard = pd.Series(
        [a.intent for a in model.recognise(list(map(load_audio, test["wav"])))], test.index
    )
    is_known = test["intent"].isin(known)
    right, false = (heard == test["intent"])[is_known].mean(), heard[~is_known].notna().mean()
    found = {"right and accepted": right, "false accepts": false}
    if advice.across_speakers:
        promised = expected_rates(advice.trials, advice.threshold)
        for (name, share), rate in zip(list(found.items()), promised, strict=True):
            found[f"{name}: within the report's interval"] = rate.low <= share <= rate.high
    return pd.Series(found, dtype=float)


def remembering(encode: Callable) -> Callable:
    """Every draw is tested on the same clips, which need to be encoded only once."""
    once = cache(lambda encoder, clip: encode(encoder, [np.frombuffer(clip, np.float32).copy()]))
    return lambda encoder, clips: [once(encoder, clip.tobytes())[0] for clip in clips]


def main(
    folders: list[Path],
    speakers: list[int] | None = None,
    shots: int = 3,
    repeats: int = 10,
    takes: int = 7,
) -> None:
    classifiers = [default_classifier("fused"), default_classifier("small")]
    BackboneEncoder.batch = remembering(BackboneEncoder.batch)
    for count in speakers or [3]:
        table = {}
        for folder in folders:
            corpus, draws = read_folder(folder), [Draw(count, shots, r) for r in range(repeats)]
            table[folder.name] = pd.DataFrame(
                [rates(classifiers, corpus, d, takes) for d in draws]
            ).mean()
        percent = 100 * pd.DataFrame(table).rename_axis(columns=f"Speakers: {count}")
        print(percent.assign(mean=percent.mean(axis=1)).round(1).to_string(), flush=True)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
