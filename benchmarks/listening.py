"""What `listen` finds, how soon and at what cost, and its false alarms in hours of other sound.

python benchmarks/listening.py FOLDER BACKGROUND... [--takes 7] [--tuning]

Three speakers of FOLDER enrol three takes. Every recording under BACKGROUND is played once, in
a random order, and the test speakers' commands are spread between them.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import typer
from enrolled import SEED, enrolled_and_test, speech_of

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.console import plain_errors
from slurpfood_prep.recordings import audio_files

LEAST_CONFIDENCES = (0.5, 0.6, 0.7, 0.8)
BLOCK_SAMPLES = 1024
GAP_SAMPLES = SAMPLE_RATE // 4  # on each side of a command
HISS = 0.0005  # 54 dB below the peaks, as no microphone is silent


class Said(NamedTuple):
    intent: str
    start: float
    end: float


class Stream:
    """Blocks of sound. It keeps what was said when, and the CPU time that it took itself."""

    def __init__(self, commands: pd.DataFrame, background: list[Path]) -> None:
        self.parts = [*zip(commands["wav"], commands["intent"], strict=True)]
        self.parts += [(path, None) for path in background]
        self.said: list[Said] = []
        self.seconds = self.own_cpu = self.last_block_cpu = 0.0

    def __iter__(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(SEED)
        for number in random.permutation(len(self.parts)):
            began, (path, intent) = time.process_time(), self.parts[number]
            samples = load_audio(path) if intent is None else np.pad(speech_of(path), GAP_SAMPLES)
            samples += HISS * random.standard_normal(len(samples), np.float32)
            if intent is not None:
                start, end = np.array([GAP_SAMPLES, len(samples) - GAP_SAMPLES]) / SAMPLE_RATE
                self.said.append(Said(intent, self.seconds + start, self.seconds + end))
            self.own_cpu += time.process_time() - began
            for block in np.split(samples, range(BLOCK_SAMPLES, len(samples), BLOCK_SAMPLES)):
                self.seconds += len(block) / SAMPLE_RATE
                self.last_block_cpu = time.process_time()
                yield block


def main(folder: Path, background: list[Path], takes: int = 7, tuning: bool = False) -> None:
    recogniser, test = enrolled_and_test(folder, 0, takes, tuning)
    stream = Stream(test, [file for place in background for file in audio_files(place)])
    rows, began = [], time.process_time()
    for heard in recogniser.listen(stream):
        middle = (heard.start + heard.end) / 2
        said = next((said for said in stream.said if said.start < middle < said.end), None)
        now = stream.seconds + time.process_time() - stream.last_block_cpu
        is_right = said is not None and said.intent == heard.intent
        rows.append((heard.confidence, said, is_right, now - said.end if said else np.nan))
        print(heard.fields(), "for", said, file=sys.stderr, flush=True)
    share_of_core = (time.process_time() - began - stream.own_cpu) / stream.seconds
    hours = (stream.seconds - sum(said.end - said.start for said in stream.said)) / 3600
    answers = pd.DataFrame(rows, columns=["confidence", "said", "right", "delay"])

    print(f"{len(stream.said)} commands in {hours:.2f} hours of other sound")
    for least in LEAST_CONFIDENCES:
        kept = answers[answers["confidence"] >= least]
        found, false_alarms = kept["said"][kept["right"]].nunique(), kept["said"].isna().sum()
        print(
            f"Confidence from {least}: {found / len(stream.said):.1%} found, "
            f"{len(kept) - found - false_alarms} wrong or twice, "
            f"{false_alarms} false alarms ({false_alarms / hours:.2f} an hour)"
        )
    median, slow = answers["delay"][answers["right"]].quantile([0.5, 0.95])
    print(f"Answered after {median:.2f} s (median) and {slow:.2f} s (95th percentile)")
    print(f"CPU: {share_of_core:.1%} of one core")


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
