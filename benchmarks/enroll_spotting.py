"""Whether `predict` finds a command after another word, in noise and over a talker.

python benchmarks/enroll_spotting.py FOLDER FOLDER... --noise NOISE.wav --talk SENTENCES [--tuning]

Three speakers of each corpus enrol three takes, and its test speakers say the commands. The
other word is one of the next corpus's. SENTENCES is a folder of other people's speech. Levels
are powers, beside that of the command alone. Sentences by themselves must be refused.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from enrolled import SEED, enrolled_and_test, speech_of

from slurpfood.audio import SAMPLE_RATE, as_clip, load_audio
from slurpfood.audio.noise import recorded_noise
from slurpfood.console import plain_errors
from slurpfood_prep.recordings import audio_files, read_folder

AROUND = SAMPLE_RATE  # samples on each side of the command


def conditions(
    path: str, other_word: str, noise: Path, sentences: list[Path], random: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    word = speech_of(path)
    padded = np.pad(word, AROUND)

    def talk(samples: int) -> np.ndarray:
        return np.resize(speech_of(sentences[random.integers(len(sentences))]), samples)

    def under(sound: np.ndarray, decibels: float) -> np.ndarray:
        return sound * word.std() / sound.std() * 10 ** (-decibels / 20)

    yield "alone", load_audio(path)
    yield "after one other word", np.concatenate([speech_of(other_word), word])
    yield "in noise, 10 dB down", padded + under(recorded_noise(noise, len(padded), random), 10)
    yield "over someone talking, 20 dB down", padded + under(talk(len(padded)), 20)
    yield "amid other speech", np.concatenate([talk(AROUND), word, talk(AROUND)])


def main(
    folders: list[Path],
    noise: Annotated[Path, typer.Option()],
    talk: Annotated[Path, typer.Option()],
    repeats: int = 2,
    takes: int = 2,
    other_sentences: int = 200,
    tuning: bool = False,
) -> None:
    random, sentences, rows = np.random.default_rng(SEED), list(audio_files(talk)), []
    for folder, following in zip(folders, [*folders[1:], folders[0]], strict=True):
        other_words = read_folder(following)["wav"]
        for repeat in range(repeats):
            recogniser, test = enrolled_and_test(folder, repeat, takes, tuning)
            for path, intent in zip(test["wav"], test["intent"], strict=True):
                other_word = random.choice(other_words)
                for name, samples in conditions(path, other_word, noise, sentences, random):
                    (answer,) = recogniser.recognise([as_clip(samples)])
                    rows.append((folder.name, name, 100 * (answer.intent == intent)))
            for path in np.random.default_rng(SEED).permutation(sentences)[:other_sentences]:
                (answer,) = recogniser.recognise([load_audio(path)])
                rows.append((folder.name, "absent from a sentence", 100 * (answer.intent is None)))
    answers = pd.DataFrame(rows, columns=["corpus", "the command is", "right"])
    table = answers.pivot_table("right", "the command is", "corpus", sort=False)
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
