"""Our k-shot system as a `Classifier`: from files to frames, and from frames to a `Matcher`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slurpfood.audio import Transform
from slurpfood.audio.degradations import DEGRADATIONS, SpeedPerturb
from slurpfood.audio.speech import SpeechOnly
from slurpfood.console import progress_bar
from slurpfood.encoders.base import Backbone
from slurpfood.features.cache import CLIPS_AT_ONCE, CachedFrontEnd
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.draws import first_takes_first
from slurpfood.kshot.whitening import learn_whitening
from slurpfood.runtime.matcher import Comparison, Matcher
from slurpfood.runtime.steps import Pair, as_steps
from slurpfood_prep.errors import InputError

CLIPS_COMPARED_AT_ONCE = 512
CLEAN_SHARE = 0.6  # of a blended template; with less, short words are found in any noisy speech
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
        More conditions to copy clips into. Each gives `padded_speech` with a sound added.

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
        self._backgrounds = backgrounds
        self._copiers: dict[Transform, CachedFrontEnd] = {}
        self._steps: dict[str, np.ndarray] = {}
        self._blends: dict[str, np.ndarray] = {}

    def encode(self, recordings: pd.DataFrame) -> None:
        paths = [path for path in recordings["wav"] if path not in self._steps]
        self._front_end.fill(paths)
        for path in paths:
            self._steps[path] = as_steps(self._front_end([path])[0].numpy())

    def fit(self, recordings: pd.DataFrame, seed: int = 0, dev: pd.DataFrame | None = None) -> None:
        self.fit_templates(recordings, self.steps_of(recordings))

    def fit_templates(self, recordings: pd.DataFrame, templates: Sequence[np.ndarray]) -> None:
        numbers, intents = pd.factorize(recordings["intent"], sort=True)
        self.intents, speakers = intents.tolist(), pd.factorize(recordings["speaker"])[0]
        self.degraded, voices = self.copies_of(recordings)
        whitening = learn_whitening(templates, numbers, speakers, self.degraded + voices)
        self.matcher = Matcher.learn(whitening, templates, numbers)

    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        return np.concatenate([self.matcher.scores(batch) for batch in self._compared(recordings)])

    def steps_of(self, recordings: pd.DataFrame) -> list[np.ndarray]:
        return [self._steps[path] for path in recordings["wav"]]

    def blends_of(self, recordings: pd.DataFrame) -> list[np.ndarray]:
        """Each clip's steps, averaged with those of its copies amid the backgrounds.

        What noise masks then counts for less, with no more templates to match.
        """
        if not self._backgrounds:
            return self.steps_of(recordings)
        new = [path for path in recordings["wav"] if path not in self._blends]
        with progress_bar(total=len(new), desc="Adding noise", unit="clip", leave=False) as bar:
            for paths in batched(new, CLIPS_AT_ONCE):
                copies = (self._copied(paths, background) for background in self._backgrounds)
                for path, *own in zip(paths, *copies, strict=True):
                    noisy = np.mean(own, axis=0)
                    self._blends[path] = noisy + CLEAN_SHARE * (self._steps[path] - noisy)
                bar.update(len(paths))
        return [self._blends[path] for path in recordings["wav"]]

    def copies_of(self, recordings: pd.DataFrame) -> tuple[list[Pair], list[Pair]]:
        """A few clips beside their degraded copies, and beside their copies in other voices."""
        # One speaker shows nothing of how voices differ, so she is given two more.
        voices = map(padded_speech, VOICES if recordings["speaker"].nunique() == 1 else ())
        conditions: list[Transform] = [*map(padded_speech, DEGRADATIONS), *self._backgrounds]
        return self._copies(recordings, conditions), self._copies(recordings, voices)

    def _compared(self, recordings: pd.DataFrame) -> Iterable[Comparison]:
        return map(self.matcher.compare, batched(self.steps_of(recordings), CLIPS_COMPARED_AT_ONCE))

    def _copies(self, recordings: pd.DataFrame, transforms: Iterable[Transform]) -> list[Pair]:
        """A few clips, each beside copies of it in the conditions that the recordings may lack."""
        examples = first_takes_first(recordings)["wav"].head(MOST_COPIED).tolist()
        clips = [self._steps[path] for path in examples]
        return [
            pair
            for transform in transforms
            for pair in zip(clips, self._copied(examples, transform), strict=True)
        ]

    def _copied(self, paths: Sequence[str], transform: Transform) -> list[np.ndarray]:
        if transform not in self._copiers:
            self._copiers[transform] = CachedFrontEnd(
                self.backbone, self.cache_folder, transform=transform
            )
        return [as_steps(frames.numpy()) for frames in self._copiers[transform](paths)]
