"""Our k-shot system beside plain class means, on the same draws and the same unseen speakers.

python benchmarks/kshot_accuracy.py FOLDER... [--cell 1,1 --cell 3,3] [--repeats 10] [--baseline]

A folder holds <speaker>/<intent>/<recording>, or SLURP's layout. Of SLURP, the ten commonest
intents are used, with seven training sentences of each from each speaker.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
import typer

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
    classifier: Classifier, subsets: Subsets, speakers: int, shots: int, repeats: int
) -> str:
    train, _, test = subsets
    while why_empty(train, speakers, shots) and speakers > 1:
        speakers -= 1
    correct = []
    for repeat in range(repeats):
        drawn = recordings_of(Draw(speakers, shots, repeat), train, SEED)
        classifier.encode(pd.concat([drawn, test]))
        classifier.fit(drawn, SEED)
        correct.append(classifier.predict(test) == test["intent"].to_numpy())
    mean, low, high = accuracy_interval(correct, test["speaker"], distinct_rows=True)
    return f"S={speakers}, k={shots}: {100 * mean:.1f} ({100 * low:.0f} to {100 * high:.0f})"


def main(
    folders: list[Path], cell: list[str] | None = None, repeats: int = 10, baseline: bool = False
) -> None:
    cells = [tuple(map(int, text.split(","))) for text in cell or ["1,1", "3,3", "7,7"]]
    ours = default_classifier(backgrounds=())
    systems: list[Classifier] = [ours, *([ClassMeans()] if baseline else [])]
    for folder in folders:
        subsets = split_speakers(read(folder))
        for system in systems:
            figures = [
                measure(system, subsets, speakers, shots, repeats) for speakers, shots in cells
            ]
            print(folder.name, type(system).__name__, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
