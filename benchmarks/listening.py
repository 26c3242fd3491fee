"""What `listen` finds, and its false alarms in hours of other sound.

python benchmarks/listening.py FOLDER... --background SOUNDS... [--takes 7] [--tuning]

Three speakers of each FOLDER enrol three takes. Every recording under SOUNDS is played once, in
a random order, with the test speakers' commands between them. All models hear the same sound, so
one's commands are other speech to the rest. Each answer is printed on standard error.
"""

import sys
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import typer
from enrolled import SEED, enrolled_and_test, speech_of

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.console import plain_errors
from slurpfood.runtime.listening import listen
from slurpfood_prep.recordings import audio_files

LEAST_CONFIDENCES = (0.5, 0.6, 0.7, 0.8)
PARTS_AT_ONCE = 40  # few enough for the encoder to remember
GAP_SAMPLES = SAMPLE_RATE // 4  # on each side of a command
HISS = 0.0005  # 54 dB below the peaks, as no microphone is silent


class Part(NamedTuple):
    """A recording, and the corpus and intent of one that is a command."""

    path: str | Path
    corpus: str | None = None
    intent: str | None = None


def played(parts: list[Part]) -> Iterator[list[tuple[Part, np.ndarray]]]:
    random = np.random.default_rng(SEED)

    def sound(part: Part) -> np.ndarray:
        clip = np.pad(speech_of(part.path), GAP_SAMPLES) if part.intent else load_audio(part.path)
        return clip + HISS * random.standard_normal(len(clip), np.float32)

    for numbers in batched(random.permutation(len(parts)), PARTS_AT_ONCE):
        yield [(parts[number], sound(parts[number])) for number in numbers]


def print_rates(answers: pd.DataFrame, commands: int, hours: float) -> None:
    for least in LEAST_CONFIDENCES:
        kept = answers[answers["confidence"] >= least]
        found, false_alarms = kept["path"][kept["right"]].nunique(), sum(~kept["is_command"])
        print(
            f"  Confidence from {least}: {found / commands:.1%} found, "
            f"{len(kept) - found - false_alarms} wrong or twice, "
            f"{false_alarms} false alarms ({false_alarms / hours:.2f} an hour)"
        )


def main(
    folders: list[Path],
    background: Annotated[list[Path], typer.Option()],
    takes: int = 7,
    tuning: bool = False,
) -> None:
    models, parts = {}, [Part(file) for place in background for file in audio_files(place)]
    for folder in folders:
        models[folder.name], test = enrolled_and_test(folder, 0, takes, tuning)
        parts += [Part(row.wav, folder.name, row.intent) for row in test.itertuples()]

    rows, hours = [], 0.0
    for batch in played(parts):
        said, sounds = zip(*batch, strict=True)
        ends = np.cumsum(list(map(len, sounds))) / SAMPLE_RATE
        hours += sum(len(sound) for part, sound in batch if not part.intent) / SAMPLE_RATE / 3600
        for corpus, model in models.items():
            for heard in listen(model, model.finder, sounds):
                part = said[ends[:-1].searchsorted((heard.start + heard.end) / 2)]
                is_command = part.corpus == corpus
                is_right = is_command and part.intent == heard.intent
                rows.append((corpus, heard.confidence, part.path, is_command, is_right))
                print(f"{hours:.2f} h", corpus, heard.fields(), part.path, file=sys.stderr)

    answers = pd.DataFrame(rows, columns=["corpus", "confidence", "path", "is_command", "right"])
    for corpus in models:
        commands = sum(part.corpus == corpus for part in parts)
        print(f"{corpus}: {commands} commands in {hours:.2f} hours of other sound")
        print_rates(answers[answers["corpus"] == corpus], commands, hours)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
