"""Our k-shot system as a `Classifier`: from files to frames, and from frames to a `Matcher`."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from slurpfood.cache import CachedFrontEnd
from slurpfood.encoders.base import Backbone
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.frame_space import FrameSpace
from slurpfood.kshot.matcher import Matcher
from slurpfood.kshot.speech import OtherVoice, SpeechOnly
from slurpfood.kshot.warping import numpy_on_one_thread
from slurpfood_prep.errors import InputError

EDGE_FRAMES = 3  # of the margin around the speech, which the encoder needs and matching does not
FRAMES_PER_STEP = 2
CLIPS_AT_ONCE = 512
VOICE_SPEEDS = (1.15, 0.87)


class TemplateClassifier(Classifier):
    """Keeps the training recordings' frames as templates. It chooses nothing on a dev set.

    Parameters
    ----------
    backbone : Backbone
        Wholly frozen.
    cache_folder : str or Path
    run_options : dict
        SpeechBrain's. The backbone runs on its `device`, and matching on the CPU.
    """

    def __init__(
        self, backbone: Backbone, cache_folder: str | Path, run_options: Mapping[str, Any]
    ) -> None:
        if not backbone.is_frozen:
            raise InputError(
                "Matching templates needs an encoder of speech frames with frozen_layers: all"
            )
        self.backbone, self.cache_folder = backbone.to(run_options["device"]), cache_folder
        self._front_end = CachedFrontEnd(backbone, cache_folder, view=SpeechOnly())
        self._steps: dict[str, Tensor] = {}

    def encode(self, recordings: pd.DataFrame) -> None:
        paths = [path for path in recordings["wav"] if path not in self._steps]
        self._front_end.fill(paths)
        for path in paths:
            self._steps[path] = as_steps(self._front_end([path])[0])

    @numpy_on_one_thread()
    def fit(self, recordings: pd.DataFrame, seed: int = 0, dev: pd.DataFrame | None = None) -> None:
        numbers, intents = pd.factorize(recordings["intent"], sort=True)
        self.intents = intents.tolist()
        self.matcher = Matcher.learn(self._space(recordings), self.steps_of(recordings), numbers)

    @numpy_on_one_thread()
    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        clips = self.steps_of(recordings)
        batches = (clips[at : at + CLIPS_AT_ONCE] for at in range(0, len(clips), CLIPS_AT_ONCE))
        return np.concatenate([self.matcher.scores(self.matcher.compare(b)) for b in batches])

    def steps_of(self, recordings: pd.DataFrame) -> list[Tensor]:
        return [self._steps[path] for path in recordings["wav"]]

    def _space(self, recordings: pd.DataFrame) -> FrameSpace:
        """One speaker shows nothing of how voices differ, so she is given two more."""
        clips = self.steps_of(recordings)
        intents, speakers = recordings["intent"].tolist(), recordings["speaker"].tolist()
        if len(set(speakers)) == 1:
            examples = recordings.groupby("intent").head(1)
            for voice in self._other_voices:
                clips += map(as_steps, voice(examples["wav"].tolist()))
                intents += examples["intent"].tolist()
                speakers += [repr(voice.view)] * len(examples)
        return FrameSpace.learn(clips, np.array(intents), np.array(speakers))

    @cached_property
    def _other_voices(self) -> list[CachedFrontEnd]:
        return [
            CachedFrontEnd(self.backbone, self.cache_folder, view=OtherVoice(speed=speed))
            for speed in VOICE_SPEEDS
        ]


def as_steps(frames: Tensor) -> Tensor:
    """A front end's frames without their edges, averaged in twos: a quarter of DTW's work."""
    if len(frames) > 2 * EDGE_FRAMES:
        frames = frames[EDGE_FRAMES:-EDGE_FRAMES]
    return torch.avg_pool1d(frames.T, FRAMES_PER_STEP, ceil_mode=True).T.contiguous()
