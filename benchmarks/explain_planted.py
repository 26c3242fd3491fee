"""Does `slurpfood explain` find the one word that decides the class?

    python benchmarks/explain_planted.py DIGITS OUTPUT_FOLDER [MODEL ...]

DIGITS holds recordings of single English words, as <speaker>/<word>/<take>. Each clip joins one
deciding word, which is its class, to four others. Each of `MODELS` learns the classes from all
but the last two speakers, and is explained on those two.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.config.launch import launch
from slurpfood.console import plain_errors
from slurpfood.explain.command import explain_run
from slurpfood.explain.settings import Settings
from slurpfood.runs.findings import explanation_file
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.tables import read_table

CLASSES = 4
OTHER_WORDS = 4
TEST_SPEAKERS = 2
SIZES = {"train": 600, "dev": 60, "test": 100}
FINE_TUNING = ["--number_of_epochs=2", "--lr=1e-4", "--lr_schedule=triangle"]
MODELS = {  # each one's settings, and how many clips are explained
    "frozen": (["--encoder=whisper", "--frozen_layers=all"], 100),
    "fine_tuned": (["--encoder=whisper", *FINE_TUNING], 100),
    "deep": (["--encoder=wav2vec2", *FINE_TUNING], 20),
}


def plant(recordings: pd.DataFrame, folder: Path) -> None:
    random = np.random.default_rng(0)
    speakers = sorted(set(recordings["speaker"]))
    words = random.permutation(recordings["intent"].unique())
    takes = recordings.groupby(["speaker", "intent"])["wav"].agg(list)
    for name, size in SIZES.items():
        voices = speakers[-TEST_SPEAKERS:] if name == "test" else speakers[:-TEST_SPEAKERS]
        rows = []
        for index in range(size):
            speaker, deciding = random.choice(voices), words[index % CLASSES]
            others = random.choice(words[CLASSES:], OTHER_WORDS, replace=False)
            said = random.permutation([deciding, *others])
            parts = [load_audio(random.choice(takes[speaker, word])) for word in said]
            path = folder / f"{name}_{index}.flac"
            soundfile.write(path, np.concatenate(parts), SAMPLE_RATE)
            rows.append({"wav": path.name, "scenario": deciding, "transcript": " ".join(said)})
        write_manifest(pd.DataFrame(rows), folder / f"{name}.csv")


def check(run: Path, method: str, clips: int) -> None:
    explain_run(run, None, Settings.from_arguments([f"--method={method}", f"--clips={clips}"]))
    words = read_table(explanation_file(run, method)).astype({"score": float})
    top = words.loc[words.groupby("ID")["score"].idxmax()]
    found, right = top["word"] == top["label"], top["prediction"] == top["label"]
    print(
        f"{method}: the deciding word is first in {found[right].sum()} of {right.sum()} clips "
        f"that the model gets right, and in {found.sum()} of all {len(top)}"
    )


def main(digits: str, output_folder: str, *models: str) -> None:
    folder = Path(output_folder)
    clips = folder / "clips"
    if not (clips / "test.csv").exists():
        clips.mkdir(parents=True, exist_ok=True)
        plant(read_folder(digits), clips)
    for name in models or MODELS:
        options, explained = MODELS[name]
        places = [f"--manifests={clips}", f"--output_folder={folder / name}"]
        launch(["original", *options, *places])
        for method in ("gradients", "occlusion"):
            check(folder / name, method, explained)


if __name__ == "__main__":
    with plain_errors():
        main(*sys.argv[1:])
