"""What the speech finder keeps of people's words, and what a trained model loses in noise.

python benchmarks/speech_finder.py words FOLDER...    # each of <speaker>/<intent>/<recording>
python benchmarks/speech_finder.py noise RUN NOISE... # each a WAV file, or a folder of them
"""

import time
from pathlib import Path

import numpy as np
import soundfile
import soxr
import typer
from scipy import linalg, signal

from slurpfood.audio import FRAME_SAMPLES, SAMPLE_RATE, as_clip, frames_of, load_audio
from slurpfood.audio.speech import speech_mask
from slurpfood.console import plain_errors
from slurpfood.inference import Recogniser
from slurpfood.kshot.draws import split_speakers
from slurpfood_prep.audio_files import audio_files
from slurpfood_prep.coffee import in_noise
from slurpfood_prep.manifest import read_manifest
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.tables import read_table

WORDS = 100  # of each corpus's test speakers
WORD_DB = 20  # a word is its frames within this of the loudest
WHOLE_SHARE = 0.85
PAUSE = np.zeros(SAMPLE_RATE // 4)

app = typer.Typer()
random = np.random.default_rng(0)


def whispered(clip: np.ndarray) -> np.ndarray:
    """Noise through the clip's own vocal tract, by linear prediction."""
    size, hop, order = 400, 100, 18
    bright, window = signal.lfilter([1, -0.97], 1, np.pad(clip, (0, size))), np.hanning(size)
    whisper = np.zeros(len(bright))
    for start in range(0, len(clip), hop):
        frame = bright[start : start + size] * window
        lags = np.correlate(frame, frame, "full")[size - 1 : size + order]
        lags[0] = lags[0] * 1.0001 + 1e-12
        tract = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
        breath = signal.lfilter([np.sqrt(abs(lags @ tract))], tract, random.normal(size=size))
        whisper[start : start + size] += breath * window
    return as_clip(whisper[: len(clip)])


def is_kept(word: np.ndarray, heard_as: np.ndarray, before: np.ndarray) -> bool:
    power = frames_of(word).var(axis=1)
    mask = speech_mask(as_clip(np.r_[before, heard_as]))[len(before) :: FRAME_SAMPLES]
    return mask[: len(power)][power > power.max() * 10 ** (-WORD_DB / 10)].mean() >= WHOLE_SHARE


@app.command()
def words(folders: list[Path]) -> None:
    for folder in folders:
        rows = split_speakers(read_folder(folder)).test.sample(WORDS, random_state=0)
        clips = list(map(load_audio, rows["wav"]))
        others = [np.r_[other, PAUSE] for other in clips[1:] + clips[:1]]
        for name, change, befores in [
            ("alone", lambda word: word, [PAUSE[:0]] * WORDS),
            ("whispered", whispered, [PAUSE[:0]] * WORDS),
            ("25 dB below the word before", lambda word: word / 18, others),
            ("whispered, 15 dB below it", lambda word: whispered(word) / 5.6, others),
        ]:
            kept = sum(map(is_kept, clips, map(change, clips), befores))
            print(f"{folder.name}, {name}: {kept} of {WORDS} kept", flush=True)


def read_noise(path: Path) -> np.ndarray:
    """Files are joined end to end at one level, without their digital silence."""
    parts = []
    for file in audio_files(path) if path.is_dir() else [path]:
        samples, rate = soundfile.read(file)
        part = soxr.resample(samples[samples != 0], rate, SAMPLE_RATE)
        parts.append(part / part.std())
    return np.concatenate(parts)


@app.command()
def noise(run: Path, noises: list[Path], snr_db: float = 12) -> None:
    recogniser = Recogniser(run / "model")
    clips = list(map(load_audio, read_manifest(run / "manifests/test.csv")["wav"]))
    labels = read_table(run / "predictions_test.csv")["label"]
    conditions = {"clean": clips}
    for path in noises:
        sound = read_noise(path)
        conditions[path.name] = [as_clip(in_noise(clip, sound, snr_db, random)) for clip in clips]
    for name, heard in conditions.items():
        accuracy = np.mean(labels == [recogniser.recognise(clip).intent for clip in heard])
        started = time.process_time()
        kept = np.mean([speech_mask(clip).sum() for clip in heard]) / SAMPLE_RATE
        cost = (time.process_time() - started) * SAMPLE_RATE / sum(map(len, heard))
        print(f"{name}: {accuracy:.1%} right; {kept:.1f} s kept, in {cost:.2%} of real time")


if __name__ == "__main__":
    with plain_errors():
        app()
