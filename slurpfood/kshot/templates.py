"""Our k-shot system as a `Classifier`: from files to frames, and from frames to a `Matcher`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from slurpfood.cache import CachedFrontEnd
from slurpfood.encoders.base import Backbone
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.matcher import Matcher
from slurpfood.kshot.speech import SpeechOnly
from slurpfood_prep.errors import InputError

EDGE_FRAMES = 3  # of the margin around the speech, which the encoder needs and matching does not
FRAMES_PER_STEP = 2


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
        backbone.to(run_options["device"])
        self.front_end = CachedFrontEnd(backbone, cache_folder, view=SpeechOnly())
        self._steps: dict[str, Tensor] = {}

    def encode(self, recordings: pd.DataFrame) -> None:
        paths = [path for path in recordings["wav"] if path not in self._steps]
        self.front_end.fill(paths)
        for path in paths:
            self._steps[path] = as_steps(self.front_end([path])[0])

    def fit(self, recordings: pd.DataFrame, seed: int = 0, dev: pd.DataFrame | None = None) -> None:
        numbers, intents = pd.factorize(recordings["intent"], sort=True)
        speakers, _ = pd.factorize(recordings["speaker"])
        self.intents = intents.tolist()
        self.matcher = Matcher.learn(self.steps_of(recordings), numbers, speakers)

    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        return self.matcher.scores(self.matcher.compare(self.steps_of(recordings)))

    def steps_of(self, recordings: pd.DataFrame) -> Sequence[Tensor]:
        return [self._steps[path] for path in recordings["wav"]]


def as_steps(frames: Tensor) -> Tensor:
    """A front end's frames without their edges, averaged in twos: a quarter of DTW's work."""
    if len(frames) > 2 * EDGE_FRAMES:
        frames = frames[EDGE_FRAMES:-EDGE_FRAMES]
    return torch.avg_pool1d(frames.T, FRAMES_PER_STEP, ceil_mode=True).T.contiguous()
