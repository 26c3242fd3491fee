"""A trained model's threshold for "none of these", from its own training and dev sets."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from slurpfood.audio import load_audio
from slurpfood.audio.speech import has_speech
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import Rejection
from slurpfood.training.examples import Examples
from slurpfood.training.scoring import score
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members

MOST_ROWS = 2000
ROWS_HEARD = 60
MOST_WITHOUT_SPEECH = 0.02


def fit_rejection(model: IntentModel, datasets: Mapping[str, Examples]) -> Rejection | None:
    """Every process must call it, as they share the rows out.

    A threshold from written rows would refuse much that is spoken. So a dev set that was written
    is sampled again as audio, and a run that cannot do so gets no threshold.
    """
    dev = datasets["dev"]
    clips = _some_clips(dev)
    if dev.source.is_written:
        heard = [rows.source for rows in datasets.values() if rows.source.kind == "audio"]
        if not (heard and clips):
            return None
        dev = Examples(dev.table.iloc[list(clips)], model, heard[0])
    seen, held_out = (
        score(model, rows, most_rows=MOST_ROWS, for_rejection=True)
        for rows in (datasets["train"], dev)
    )
    rejection = Rejection.fit(
        seen.vectors,
        seen.targets,
        held_out.judged,
        held_out.targets,
        held_out.log_probabilities,
        model.backbone.indicators,
    )
    spoken = [has_speech(clip) for own in clips.values() for clip in own]
    return replace(
        rejection,
        # The mean of a pair's vectors scatters less than the one clip that `predict` hears.
        threshold=rejection.threshold * dev.recordings.shape[1] ** 0.5,
        needs_speech=spoken.count(False) <= MOST_WITHOUT_SPEECH * len(spoken),
    )


def _some_clips(examples: Examples) -> dict[int, list[np.ndarray]]:
    """The recordings of a few rows, by row. Rows that are read as text may have none."""
    clips = {}
    for row in np.random.default_rng(0).permutation(len(examples))[:ROWS_HEARD].tolist():
        with suppress(InputError):
            clips[row] = list(map(load_audio, members(examples.table.iloc[[row]], "wav")))
    return clips
