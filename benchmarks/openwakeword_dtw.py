"""The peer of small_export.py: openWakeWord's speech embeddings, matched by DTW.

It gets our loader, speech finder and DTW, so that only the features and what is learnt differ.
Its wheel is never imported, as that would load scikit-learn.

python benchmarks/openwakeword_dtw.py TEMPLATES.npz AUDIO...
"""

import sys
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slurpfood.audio import load_audio
from slurpfood.audio.speech import FINDER
from slurpfood.runtime.answer import Answer, print_answer
from slurpfood.runtime.encoder import open_session
from slurpfood.runtime.steps import normalised
from slurpfood.runtime.warping import Packed, similarities

MODELS = Path(str(distribution("openwakeword").locate_file("openwakeword/resources/models")))
WEIGHTS = [MODELS / "melspectrogram.onnx", MODELS / "embedding_model.onnx"]
WINDOW_FRAMES, HOP_FRAMES = 76, 8
PADDING_SAMPLES = 6400  # so that a window can be centred on either end of the word
NEAREST = 3

mel, embedding = map(open_session, WEIGHTS)


def embed(file: str) -> np.ndarray:
    clip = np.pad(FINDER.speech_only(load_audio(file)), PADDING_SAMPLES)
    frames = mel.run(None, {"input": 2**15 * clip[None]})[0].squeeze() / 10 + 2
    windows = sliding_window_view(frames, WINDOW_FRAMES, axis=0)[::HOP_FRAMES].mT
    return embedding.run(None, {"input_1": windows[..., None].copy()})[0].reshape(len(windows), -1)


def enrol(files: Sequence[str], intents: Sequence[str], path: Path) -> None:
    templates = list(map(embed, files))
    ends = np.cumsum(list(map(len, templates)))
    np.savez(path, steps=np.concatenate(templates), ends=ends, intents=np.array(intents, str))


def main(path: str, *files: str) -> None:
    stored = np.load(path)
    steps, intents = stored["steps"], stored["intents"]
    mean, spread, labels = steps.mean(axis=0), steps.std(axis=0), np.unique(intents)
    templates = Packed(np.split(normalised((steps - mean) / spread), stored["ends"][:-1]))
    for file in files:
        (row,) = similarities(Packed([normalised((embed(file) - mean) / spread)]), templates)
        scores = [np.sort(row[intents == label])[-NEAREST:].mean() for label in labels]
        print_answer(file, Answer.of(str(labels[np.argmax(scores)]), float(max(scores))))


if __name__ == "__main__":
    main(*sys.argv[1:])
