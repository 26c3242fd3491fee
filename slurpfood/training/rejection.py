"""A trained model's threshold for "none of these", from its own training and dev sets."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from slurpfood.audio import load_audio
from slurpfood.audio.speech import has_speech
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import Rejection
from slurpfood.training.examples import Examples
from slurpfood.training.scoring import score
from slurpfood_prep.errors import InputError

MOST_ROWS = 2000
CLIPS_HEARD = 60
MOST_WITHOUT_SPEECH = 0.02


def fit_rejection(model: IntentModel, train: Examples, dev: Examples) -> Rejection:
    """Every process must call it, as they share the rows out."""
    seen, clips = score(model, train, most_rows=MOST_ROWS), _some_clips(dev)
    if dev.source.kind == "transcripts" and clips:  # `predict` will get no such clean text
        outputs = [model.outputs([clip]) for clip in clips.values()]
        vectors, log_probabilities = map(torch.cat, zip(*outputs, strict=True))
        targets, per_row = dev.targets[list(clips)], 1
    else:
        vectors, log_probabilities, targets, _ = score(model, dev, most_rows=MOST_ROWS)
        per_row = dev.recordings.shape[1]
    rejection = Rejection.fit(
        seen.vectors, seen.targets, vectors, targets, log_probabilities, model.backbone.indicators
    )
    without_speech = sum(not has_speech(clip) for clip in clips.values())
    return replace(
        rejection,
        threshold=rejection.threshold * per_row**0.5,  # a pair's mean scatters less than one clip
        needs_speech=without_speech <= MOST_WITHOUT_SPEECH * len(clips),
    )


def _some_clips(examples: Examples) -> dict[int, np.ndarray]:
    """By row. A run from a table of hypotheses may have no audio."""
    clips = {}
    for row in np.random.default_rng(0).permutation(len(examples))[:CLIPS_HEARD].tolist():
        with suppress(InputError):
            clips[row] = load_audio(examples.table["wav"].iloc[row])
    return clips
