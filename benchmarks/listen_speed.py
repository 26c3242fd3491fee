"""How soon `listen` answers, how much of a core it takes, and whether its memory grows.

OMP_NUM_THREADS=1 python benchmarks/listen_speed.py MODEL TALK_FOLDER COMMAND_FILE...

MODEL may be an exported one. Sound comes in a microphone's blocks. The clock is simulated, so other
programs do not move it: a block is heard once it is there and the CPU is free. A command ends with
its last frame within 20 dB of its loudest.
"""

import mmap
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

import slurpfood
from slurpfood.audio import FRAME_SAMPLES, SAMPLE_RATE, frames_of, load_audio
from slurpfood.audio.speech import SpeechOnly
from slurpfood.runtime import exported
from slurpfood.runtime.inference import BaseRecogniser
from slurpfood.runtime.speech import WINDOW_SAMPLES
from slurpfood_prep.audio_files import audio_files

TALK_SECONDS, QUIET_SECONDS, GAP_SECONDS = 30, 600, 1.5
HISS = 1e-3


class Microphone:
    """Gives clips over a faint hiss, and keeps the time that a live listener would see."""

    def __init__(self, clips: Iterable[np.ndarray]) -> None:
        self.clips, self.random = clips, np.random.default_rng(0)
        self.seconds = self.busy = self._free_at = self._given_at = 0.0

    def __iter__(self) -> Iterator[np.ndarray]:
        for clip in self.clips:
            heard = clip + self.random.normal(0, HISS, len(clip))
            for block in np.split(heard, range(WINDOW_SAMPLES, len(heard), WINDOW_SAMPLES)):
                self.seconds += len(block) / SAMPLE_RATE
                self._free_at = max(self._free_at, self.seconds)
                self._given_at = time.process_time()
                yield block
                self.busy += time.process_time() - self._given_at
                self._free_at = self.now()

    def now(self) -> float:
        return self._free_at + time.process_time() - self._given_at


def delays(recogniser: BaseRecogniser, commands: list[np.ndarray]) -> list[float]:
    clips = [np.pad(command, (0, int(GAP_SECONDS * SAMPLE_RATE))) for command in commands]
    starts = np.cumsum([0, *map(len, clips[:-1])]) / SAMPLE_RATE
    ends, microphone = starts + list(map(end_of, commands)), Microphone(clips)
    return [
        microphone.now() - ends[np.abs(ends - heard.end).argmin()]
        for heard in recogniser.listen(microphone)
    ]


def end_of(clip: np.ndarray) -> float:
    levels = frames_of(clip).std(axis=1)
    return (np.flatnonzero(levels > levels.max() / 10)[-1] + 1) * FRAME_SAMPLES / SAMPLE_RATE


def talk(files: Iterator[Path]) -> Iterator[np.ndarray]:
    samples = 0
    while samples < TALK_SECONDS * SAMPLE_RATE:
        yield (clip := SpeechOnly()(load_audio(next(files))))
        samples += len(clip)


def measure(name: str, recogniser: BaseRecogniser, clips: Iterable[np.ndarray]) -> None:
    list(recogniser.listen(microphone := Microphone(clips)))
    megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
    print(f"{name}: {microphone.busy / microphone.seconds:.1%} of a core, then {megabytes:.0f} MB")


def main(model: str, talk_folder: str, *command_files: str) -> None:
    kind = exported if Path(model, "requirements.txt").exists() else slurpfood
    recogniser, files = kind.Recogniser(model), audio_files(Path(talk_folder))
    seconds = delays(recogniser, list(map(load_audio, command_files)))
    median, late = np.percentile(seconds, [50, 95])
    print(f"{len(seconds)} answers to {len(command_files)} commands")
    print(f"After a command's end: median {median:.2f} s, 95th percentile {late:.2f} s")
    measure("Steady talk", recogniser, talk(files))
    measure("Quiet", recogniser, repeat(np.zeros(SAMPLE_RATE), QUIET_SECONDS))
    measure("More talk", recogniser, talk(files))


if __name__ == "__main__":
    main(*sys.argv[1:])
