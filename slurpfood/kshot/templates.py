"""Our k-shot system as a `Classifier`: from files to frames, and from frames to a `Matcher`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slurpfood.audio import Transform
from slurpfood.audio.degradations import DEGRADATIONS, SpeedPerturb
from slurpfood.audio.speech import SpeechOnly
from slurpfood.encoders.base import Backbone
from slurpfood.features.cache import CachedFrontEnd
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.draws import first_takes_first
from slurpfood.kshot.whitening import learn_whitening
from slurpfood.runtime.matcher import Comparison, Matcher
from slurpfood.runtime.steps import Pair, as_steps
from slurpfood_prep.errors import InputError

CLIPS_AT_ONCE = 512
MOST_COPIED = 15  # noise moves the frames of all words alike, so a few of them show how
VOICES = (SpeedPerturb(1.15), SpeedPerturb(0.87))


def padded_speech(after: Transform | None = None) -> SpeechOnly:
    """What the front end hears. A clip that was cut tight gets a margin for `as_steps` to drop."""
    return SpeechOnly(after, full_margins=True)


class TemplateClassifier(Classifier):
    """Keeps the training recordings' frames as templates. It chooses nothing on a dev set.

    Parameters
    ----------
    backbone : Backbone
        Wholly frozen.
    cache_folder : str or Path
    run_options : dict
        SpeechBrain's. The backbone runs on its `device`, and matching on the CPU.
    backgrounds : sequence of transforms
        More conditions to copy clips into. Each gives just what the front end should hear.

    Attributes
    ----------
    matcher : Matcher
        Of the last `fit`.
    degraded : list of pairs
        A few of its clips, each with a copy in hiss, in a room or on a cheap recorder.
    """

    def __init__(
        self,
        backbone: Backbone,
        cache_folder: str | Path,
        run_options: Mapping[str, Any],
        backgrounds: Sequence[Transform] = (),
    ) -> None:
        if not backbone.is_frozen:
            raise InputError(
                "Matching templates needs an encoder of speech frames with frozen_layers: all"
            )
        self.backbone, self.cache_folder = backbone.to(run_options["device"]), cache_folder
        self._front_end = CachedFrontEnd(backbone, cache_folder, transform=padded_speech())
        self._conditions: list[Transform] = [*map(padded_speech, DEGRADATIONS), *backgrounds]
        self._copiers: dict[Transform, CachedFrontEnd] = {}
        self._steps: dict[str, np.ndarray] = {}

    def encode(self, recordings: pd.DataFrame) -> None:
        paths = [path for path in recordings["wav"] if path not in self._steps]
        self._front_end.fill(paths)
        for path in paths:
            self._steps[path] = as_steps(self._front_end([path])[0].numpy())

    def fit(self, recordings: pd.DataFrame, seed: int = 0, dev: pd.DataFrame | None = None) -> None:
        numbers, intents = pd.factorize(recordings["intent"], sort=True)
        self.intents = intents.tolist()
        clips, speakers = self.steps_of(recordings), pd.factorize(recordings["speaker"])[0]
        self.degraded, voices = self.copies_of(recordings)
        whitening = learn_whitening(clips, numbers, speakers, self.degraded + voices)
        self.matcher = Matcher.learn(whitening, clips, numbers)

    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        return np.concatenate([self.matcher.scores(batch) for batch in self._compared(recordings)])

    def steps_of(self, recordings: pd.DataFrame) -> list[np.ndarray]:
        return [self._steps[path] for path in recordings["wav"]]

    def copies_of(self, recordings: pd.DataFrame) -> tuple[list[Pair], list[Pair]]:
        """A few clips beside their degraded copies, and beside their copies in other voices."""
        # One speaker shows nothing of how voices differ, so she is given two more.
        voices = map(padded_speech, VOICES if recordings["speaker"].nunique() == 1 else ())
        return self._copies(recordings, self._conditions), self._copies(recordings, voices)

    def _compared(self, recordings: pd.DataFrame) -> Iterable[Comparison]:
        clips = self.steps_of(recordings)
        for start in range(0, len(clips), CLIPS_AT_ONCE):
            yield self.matcher.compare(clips[start : start + CLIPS_AT_ONCE])

    def _copies(self, recordings: pd.DataFrame, transforms: Iterable[Transform]) -> list[Pair]:
        """A few clips, each beside copies of it in the conditions that the recordings may lack."""
        examples = first_takes_first(recordings)["wav"].head(MOST_COPIED).tolist()
        pairs: list[Pair] = []
        for transform in transforms:
            if transform not in self._copiers:
                self._copiers[transform] = CachedFrontEnd(
                    self.backbone, self.cache_folder, transform=transform
                )
            copies = [as_steps(frames.numpy()) for frames in self._copiers[transform](examples)]
            pairs += zip(map(self._steps.__getitem__, examples), copies, strict=True)
        return pairs
