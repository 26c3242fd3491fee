"""The 7 by 7 grid on one core, beside fitting each of the same draws afresh.

python benchmarks/kshot_speed.py [CORPUS] [--repeats 1]

The frozen encoder's pass, which only an empty cache needs, is timed apart.
"""

import time
from collections import Counter
from itertools import product
from typing import Annotated

import pandas as pd
import torch
import typer
from threadpoolctl import threadpool_limits

from corpora import corpus_folder
from slurpfood.console import plain_errors, progress_bar
from slurpfood.enrolment.recordings import default_classifier
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers, why_empty
from slurpfood.kshot.growing import GrowingClassifier
from slurpfood_prep.recordings import read_folder

SEED = 1234
SIZES = range(1, 8)


def main(corpus: Annotated[str, typer.Argument()] = "arabic", repeats: int = 1) -> None:
    torch.set_num_threads(1)
    train, _, test = split_speakers(read_folder(corpus_folder(corpus)))
    draws = [
        recordings_of(Draw(speakers, shots, repeat), train, SEED)
        for speakers, repeat, shots in product(SIZES, range(repeats), SIZES)
        if not why_empty(train, speakers, shots)
    ]
    afresh = default_classifier(backgrounds=())
    growing = GrowingClassifier(afresh.backbone, afresh.cache_folder, {"device": "cpu"})
    systems = {"grid": growing, "afresh": afresh}

    start = time.process_time()
    for system in systems.values():
        system.encode(pd.concat([*draws, test]).drop_duplicates("ID"))
    for drawn in draws:
        afresh.copies_of(drawn)
    print(f"Encoding, or reading the cache: {time.process_time() - start:.0f} s of CPU")

    seconds, percent = Counter(), Counter()
    for drawn, name in progress_bar(list(product(draws, systems)), unit="draw"):
        start = time.process_time()
        systems[name].fit(drawn)
        percent[name] += 100 * (systems[name].predict(test) == test["intent"]).mean() / len(draws)
        seconds[name] += time.process_time() - start
    print(
        f"The {corpus} grid, {len(draws)} draws: {seconds['grid']:.0f} s of CPU, "
        f"{seconds['afresh'] / seconds['grid']:.1f} times as fast as fitting each afresh, "
        f"and {percent['grid']:.2f}% right against {percent['afresh']:.2f}%"
    )


if __name__ == "__main__":
    with plain_errors(), threadpool_limits(1):
        typer.run(main)
