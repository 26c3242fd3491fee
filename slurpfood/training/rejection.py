"""A trained model's threshold for "none of these", from its own training and dev sets."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from slurpfood.audio import load_audio
from slurpfood.audio.augment import Distant
from slurpfood.audio.speech import has_speech
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import Judged, Rejection
from slurpfood.training.examples import Examples
from slurpfood.training.scoring import score
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members

MOST_ROWS = 2000
ROWS_HEARD = 60
TRAINING_ROWS_IN_ROOMS = 150
DISTANT_WEIGHT = 0.4  # of those rows together, beside that of the others
MOST_WITHOUT_SPEECH = 0.02


def fit_rejection(model: IntentModel, datasets: Mapping[str, Examples]) -> Rejection | None:
    """Every process must call it, as they share the rows out.

    A threshold from written rows would refuse much that is spoken. So a dev set that was written
    is sampled again as audio, and a run that cannot do so gets no threshold.
    """
    dev = datasets["dev"]
    clips = _some_clips(dev, ROWS_HEARD)
    if dev.source.is_written:
        heard = [rows.source for rows in datasets.values() if rows.source.kind == "audio"]
        if not (heard and clips):
            return None
        dev = Examples(dev.table.iloc[list(clips)], model, heard[0])
        for front_end in dev.source.front_ends:  # into the cache together, which is faster
            front_end(dev.recordings.ravel().tolist())
    seen, held_out = (
        score(model, rows, most_rows=MOST_ROWS, for_rejection=True)
        for rows in (datasets["train"], dev)
    )
    vectors, targets, distant_dev = seen.vectors, seen.targets, None
    if model.backbone.halfway is not None and clips:
        train_clips = _some_clips(datasets["train"], TRAINING_ROWS_IN_ROOMS)
        repeats = math.ceil(DISTANT_WEIGHT * len(vectors) / len(train_clips))
        vectors = torch.cat([vectors, *[_in_rooms(model, train_clips).vectors] * repeats])
        targets = torch.cat([targets, *[datasets["train"].targets[list(train_clips)]] * repeats])
        distant_dev = _in_rooms(model, clips)
    rejection = Rejection.fit(
        vectors,
        targets,
        held_out.judged,
        held_out.targets,
        held_out.log_probabilities,
        model.backbone.indicators,
        distant_dev,
    )
    spoken = [has_speech(clip) for own in clips.values() for clip in own]
    return replace(
        rejection,
        # The mean of a pair's vectors scatters less than the one clip that `predict` hears.
        threshold=rejection.threshold * dev.recordings.shape[1] ** 0.5,
        needs_speech=spoken.count(False) <= MOST_WITHOUT_SPEECH * len(spoken),
    )


def _in_rooms(model: IntentModel, rows: Mapping[int, list[np.ndarray]]) -> Judged:
    """Each row as it would be judged from across a room. A pair has its recordings' mean."""
    heard = [model.outputs(list(map(Distant(0), clips)))[0] for clips in rows.values()]
    parts = zip(*heard, strict=True)
    return Judged(*(torch.stack(part).mean(1).cpu() for part in parts))


def _some_clips(examples: Examples, most_rows: int) -> dict[int, list[np.ndarray]]:
    """The recordings of a few rows, by row. Rows that are read as text may have none."""
    clips = {}
    for row in np.random.default_rng(0).permutation(len(examples))[:most_rows].tolist():
        with suppress(InputError):
            clips[row] = list(map(load_audio, members(examples.table.iloc[[row]], "wav")))
    return clips
