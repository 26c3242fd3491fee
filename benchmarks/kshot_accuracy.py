"""Our k-shot system, as enrolment builds it, on speakers that it has not heard.

python benchmarks/kshot_accuracy.py [CORPUS...] [--cell 1,1 --cell 3,3] [--repeats 10] [--baseline]

By default it fetches the Arabic, English and Mandarin commands. A corpus may also be a folder of
<speaker>/<intent>/<recording>, or in SLURP's layout. Of SLURP, the ten commonest intents are used,
with seven training sentences of each from each speaker. --baseline adds plain class means.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
import typer

from corpora import COMMAND_CORPORA, corpus_folder
from slurpfood.console import plain_errors
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.enrolment.recordings import default_classifier
from slurpfood.features.cache import CachedFrontEnd
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.draws import Draw, Subsets, recordings_of, shuffled, split_speakers, why_empty
from slurpfood.paths import user_cache
from slurpfood.statistics import accuracy_interval
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.slurp import read_slurp

SEED = 1234
DRAWS = 10
LARGE_CELL, DRAWS_OF_A_LARGE_CELL = 28, 3  # with so many takes of an intent, draws hardly differ


class ClassMeans(Classifier):
    """The nearest intent by the mean of wav2vec2's layer 6."""

    def __init__(self) -> None:
        backbone = Wav2Vec2Backbone.from_source("facebook/wav2vec2-base-960h", 6, "all")
        self.front_end = CachedFrontEnd(backbone, user_cache())

    def encode(self, recordings: pd.DataFrame) -> None:
        self.vectors = {path: self.front_end([path])[0].mean(dim=0) for path in recordings["wav"]}

    def fit(self, recordings: pd.DataFrame, seed: int, dev: pd.DataFrame | None = None) -> None:
        self.intents = sorted(set(recordings["intent"]))
        self.centre = self._vectors(recordings).mean(dim=0)
        groups = [self._directions(rows) for _, rows in recordings.groupby("intent")]
        self.means = F.normalize(torch.stack([group.mean(dim=0) for group in groups]))

    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        return (self._directions(recordings) @ self.means.T).numpy()

    def _vectors(self, recordings: pd.DataFrame) -> torch.Tensor:
        return torch.stack([self.vectors[path] for path in recordings["wav"]])

    def _directions(self, recordings: pd.DataFrame) -> torch.Tensor:
        return F.normalize(self._vectors(recordings) - self.centre)


def read(folder: Path) -> pd.DataFrame:
    if not (folder / "train.jsonl").exists():
        return read_folder(folder)
    rows = read_slurp(folder).query("subset == 'train'").drop(columns="subset")
    rows = rows[rows["intent"].isin(rows["intent"].value_counts().index[:10])]
    return shuffled(rows, "").groupby(["speaker", "intent"]).head(7)


def measure(
    classifier: Classifier, subsets: Subsets, speakers: int, shots: int, repeats: int | None
) -> tuple[float, str]:
    """Percent right, and a line about it. A corpus with too few speakers gives all that it has."""
    train, _, test = subsets
    while why_empty(train, speakers, shots) and speakers > 1:
        speakers -= 1
    usual = DRAWS if speakers * shots < LARGE_CELL else DRAWS_OF_A_LARGE_CELL
    correct = []
    for repeat in range(repeats or usual):
        drawn = recordings_of(Draw(speakers, shots, repeat), train, SEED)
        classifier.encode(pd.concat([drawn, test]))
        classifier.fit(drawn, SEED)
        correct.append(classifier.predict(test) == test["intent"].to_numpy())
    mean, low, high = 100 * np.array(
        accuracy_interval(correct, test["speaker"], distinct_rows=True)
    )
    return mean, f"S={speakers}, k={shots}: {mean:.1f} ({low:.0f} to {high:.0f})"


def main(
    corpora: Annotated[list[str] | None, typer.Argument()] = None,
    cell: list[str] | None = None,
    repeats: int | None = None,
    baseline: bool = False,
) -> None:
    cells = [tuple(map(int, text.split(","))) for text in cell or ["1,1", "3,3", "7,7"]]
    folders = [corpus_folder(name) for name in corpora or COMMAND_CORPORA]
    systems: dict[str, Classifier] = {"Class means": ClassMeans()} if baseline else {}
    systems["Ours"] = default_classifier(backgrounds=())
    for name, system in systems.items():
        table = []
        for folder in folders:
            subsets = split_speakers(read(folder))
            percents, lines = zip(
                *(measure(system, subsets, *c, repeats) for c in cells), strict=True
            )
            print(name, folder.name, *lines, sep=" | ", flush=True)
            table.append(percents)
        means = zip(cells, np.mean(table, axis=0), strict=True)
        print(name, "mean", *(f"S={s}, k={k}: {mean:.1f}" for (s, k), mean in means), sep=" | ")


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
