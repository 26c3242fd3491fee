"""Transforms that put a command where it will be listened for: amid noise, or over a talker.

Each gives the speech as a spotter cuts it out, since the speech finder would keep the talker too.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from slurpfood.audio import at_fixed_level, load_audio
from slurpfood.audio.degradations import random_for
from slurpfood.audio.noise import simulated_noise, with_noise
from slurpfood.audio.speech import SpeechOnly
from slurpfood.kshot.templates import padded_speech
from slurpfood.paths import ROOT


@dataclass(frozen=True)
class Background(ABC):
    snr_db: tuple[float, float]

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        speech, random = padded_speech()(clip), random_for(clip)
        sound = self.sound(len(speech), random)
        return at_fixed_level(with_noise(speech, sound, random.uniform(*self.snr_db)))

    @abstractmethod
    def sound(self, samples: int, random: np.random.Generator) -> np.ndarray: ...


class Noise(Background):
    def sound(self, samples: int, random: np.random.Generator) -> np.ndarray:
        return simulated_noise(samples, random)


class Talker(Background):
    """One of the quickstart corpus's synthetic voices."""

    def sound(self, samples: int, random: np.random.Generator) -> np.ndarray:
        files = sorted((ROOT / "corpora/quickstart").glob("*/*-headset.opus"))
        talk = SpeechOnly()(load_audio(files[random.integers(len(files))]))
        return np.resize(np.roll(talk, random.integers(len(talk))), samples)


BACKGROUNDS = (Noise(snr_db=(3, 12)), Talker(snr_db=(10, 20)))
