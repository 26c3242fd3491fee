"""The share of some recordings that a run's model answers, and how many of those are right.

python benchmarks/rejection.py RUN FOLDER...

It scores dev, the test sets, made chords, A-law silence and each folder. `no threshold`
is what a model without one answers: whatever holds speech.
"""

import io
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
import typer

from slurpfood import Recogniser, load_audio
from slurpfood.audio import SAMPLE_RATE, as_clip
from slurpfood.console import plain_errors
from slurpfood_prep.audio_files import audio_files
from slurpfood_prep.split_folder import read_split

TIME = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE


def chords_and_silence() -> list[np.ndarray]:
    sounds = [
        sum(np.sin(2 * np.pi * root * note * h * TIME) / h for note in chord for h in harmonics)
        * np.exp(-decay * TIME)
        for root, chord, harmonics, decay in product(
            [147, 196, 330], [(1, 1.19, 1.5), (1, 1.26, 1.5, 1.78)], [[1], range(1, 6)], [0, 3]
        )
    ]
    for hiss in (0, 1e-4):  # A-law has no zero, so silence rests on or flips between two codes
        file, quiet = io.BytesIO(), hiss * np.random.default_rng(0).normal(size=len(TIME))
        soundfile.write(file, quiet, SAMPLE_RATE, "ALAW", format="WAV")
        sounds.append(soundfile.read(io.BytesIO(file.getvalue()))[0])
    return list(map(as_clip, sounds))


def main(run: Path, folders: list[Path], clips: int = 100) -> None:
    recogniser = Recogniser(run / "model")

    def report(name: str, sounds: list[np.ndarray], labels: list[str] | None = None) -> None:
        answers = recogniser.recognise_clips(sounds)
        answered = np.array([answer.intent is not None for answer in answers])
        spoken = np.mean([answer.reason != "no_speech" for answer in answers])
        line = f"{name} ({len(sounds)}): {answered.mean():.1%} answered; no threshold {spoken:.1%}"
        if labels:
            right = np.array(labels) == [answer.best_guess for answer in answers]
            line += f"; {answered[right].mean():.1%} of right answers kept"
        print(line, flush=True)

    for name, rows in read_split(run / "manifests").items():
        if name != "train":
            rows = rows.sample(min(clips, len(rows)), random_state=1)
            report(name, list(map(load_audio, rows["wav"])), recogniser.label_space.of_rows(rows))
    report("chords and silence", chords_and_silence())
    for folder in folders:
        paths = np.random.default_rng(1).permutation(list(map(str, audio_files(folder))))
        report(folder.name, list(map(load_audio, paths[:clips])))


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
