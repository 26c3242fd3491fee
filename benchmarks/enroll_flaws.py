"""Whether an enrolled model keeps its answer when a clip is saved or recorded differently, and
whether it takes any noise for a command.

python benchmarks/enroll_flaws.py MODEL CLIP...
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from tempfile import TemporaryDirectory

import av
import numpy as np
import soxr
from scipy import signal

from slurpfood.audio import SAMPLE_RATE, decode
from slurpfood.audio.filters import band_passed
from slurpfood.audio.noise import coloured, with_noise
from slurpfood.audio.rooms import shoebox_response
from slurpfood.console import plain_errors
from slurpfood.inference import Recogniser

random = np.random.default_rng(0)


def saved(clip: np.ndarray, name: str, codec: str, rate: int, bit_rate: int = 0) -> np.ndarray:
    samples = soxr.resample(clip, SAMPLE_RATE, rate).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    with TemporaryDirectory() as folder:
        with av.open(f"{folder}/{name}", "w") as output:
            stream = output.add_stream(codec, rate=rate, layout="mono", bit_rate=bit_rate)
            output.mux([*stream.encode(frame), *stream.encode(None)])
        return decode(f"{folder}/{name}")


def noise(samples: int, slope: float = 1) -> np.ndarray:
    return coloured(random.normal(size=samples), slope)


def tone(samples: int, hertz: float) -> np.ndarray:
    return np.sin(2 * np.pi * hertz * np.arange(samples) / SAMPLE_RATE)


def telephone(clip: np.ndarray) -> np.ndarray:
    return saved(band_passed(clip, 300, 3400), "a.wav", "pcm_mulaw", 8000)


def paused(clip: np.ndarray, noise_db: float = -np.inf) -> np.ndarray:
    long = np.pad(clip, (3 * SAMPLE_RATE + 111, 5 * SAMPLE_RATE))
    return long + noise(len(long)) * clip.std() * 10 ** (noise_db / 20)


def clicked(clip: np.ndarray) -> np.ndarray:
    long = paused(clip, -35)
    long[800:1200] += noise(400, 0) * np.geomspace(1, 0.01, 400)
    return long.clip(-1, 1)


def knocked(clip: np.ndarray) -> np.ndarray:
    """A quiet voice between two knocks that are 25 dB louder."""
    long = paused(clip, -35) / 18
    for start in (2 * SAMPLE_RATE, len(long) - SAMPLE_RATE):
        long[start : start + 3200] += noise(3200) * np.geomspace(0.5, 0.0005, 3200)
    return long.clip(-1, 1)


def buzzing(clip: np.ndarray) -> np.ndarray:
    buzz = sum(tone(len(clip), 60 * harmonic) / harmonic for harmonic in range(1, 30))
    return with_noise(clip, buzz, snr_db=10)


@cache
def room_response() -> np.ndarray:
    """From 1.5 m away, in a bare room that rings for 0.5 s."""
    return shoebox_response([5, 4, 2.7], 0.5, [1.6, 1.7, 1.5], [3, 2.1, 1.1], most_reflections=100)


FLAWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "MP3, 32 kbit/s": partial(saved, name="a.mp3", codec="mp3", rate=22_050, bit_rate=32_000),
    "M4A, 48 kbit/s": partial(saved, name="a.m4a", codec="aac", rate=44_100, bit_rate=48_000),
    "Opus, 12 kbit/s": partial(saved, name="a.webm", codec="libopus", rate=48_000, bit_rate=12_000),
    "8-bit WAV": partial(saved, name="a.wav", codec="pcm_u8", rate=11_025),
    "telephone band, mu-law": telephone,
    "40 dB quieter, 16-bit": lambda clip: saved(clip / 100, "a.wav", "pcm_s16le", 96_000),
    "12 dB too loud, clipped": lambda clip: (8 * clip).clip(-1, 1),
    "offset and mains hum": lambda clip: clip + 0.2 + clip.std() / 2 * tone(len(clip), 50),
    "hiss at 15 dB SNR": lambda clip: with_noise(clip, noise(len(clip), 0), snr_db=15),
    "8 s of silent pauses": paused,
    "8 s of pauses, noise at 20 dB SNR": partial(paused, noise_db=-20),
    "8 s of pauses, a button's click": clicked,
    "knocks 25 dB above the voice": knocked,
    "mains buzz at 10 dB SNR": buzzing,
    "a bare room, from 1.5 m": lambda clip: signal.fftconvolve(clip, room_response()),
}


def noises() -> list[np.ndarray]:
    time = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    sources = [noise(len(time), slope) for slope in (0, 1, 2)]
    sources += [tone(len(time), 1000), np.sign(tone(len(time), 120))]
    shapes = [1, np.sin(5 * time) ** 2, np.exp(-40 * (time % 0.6)), abs(time - 1) < 0.25]
    return [0 * time, *(source * shape for source in sources for shape in shapes)]


def main(model: str, *paths: str) -> None:
    recogniser = Recogniser(model)
    clips = [0.5 * clip / np.abs(clip).max() for clip in map(decode, paths)]
    originals = [recogniser.recognise(clip).intent for clip in clips]
    print(f"{len(clips)} clips, {originals.count(None)} of them not understood as they are")
    print("| Change | Same answer | Now not understood | Now understood | Another command |")
    print("| --- | --- | --- | --- | --- |")
    for name, spoil in FLAWS.items():
        answers = [recogniser.recognise(spoil(clip)).intent for clip in clips]
        changed = [(old, new) for old, new in zip(originals, answers, strict=True) if new != old]
        lost, gained = (sum(pair[side] is None for pair in changed) for side in (1, 0))
        counts = len(clips) - len(changed), lost, gained, len(changed) - lost - gained
        print(f"| {name}", *counts, sep=" | ", end=" |\n", flush=True)
    heard = [recogniser.recognise(sound) for sound in noises()]
    commands, surest = sum(a.intent is not None for a in heard), max(a.confidence for a in heard)
    print(f"Noises taken for a command: {commands} of {len(heard)}; top confidence {surest:.2f}")


if __name__ == "__main__":
    with plain_errors():
        main(*sys.argv[1:])
