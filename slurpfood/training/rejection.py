"""A trained model's threshold for "none of these", from its own training and dev sets."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from slurpfood.audio import load_audio
from slurpfood.audio.speech import has_speech
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import Rejection
from slurpfood.training.examples import Examples
from slurpfood.training.scoring import score
from slurpfood_prep.errors import InputError

MOST_ROWS = 2000
CLIPS_CHECKED = 50
MOST_WITHOUT_SPEECH = 0.02


def fit_rejection(model: IntentModel, train: Examples, dev: Examples) -> Rejection:
    """Every process must call it, as they share the rows out."""
    seen, held_out = (score(model, rows, most_rows=MOST_ROWS) for rows in (train, dev))
    rejection = Rejection.fit(
        seen.vectors, seen.targets, held_out.vectors, held_out.targets, held_out.log_probabilities
    )
    # The mean of a pair's vectors scatters less than that of the one clip which `predict` hears.
    threshold = rejection.threshold * dev.recordings.shape[1] ** 0.5
    return replace(rejection, threshold=threshold, needs_speech=_is_spoken(dev.table))


def _is_spoken(rows: pd.DataFrame) -> bool:
    """Whether the speech finder would let nearly all of these recordings through."""
    paths, missed = rows["wav"].sample(min(len(rows), CLIPS_CHECKED), random_state=0), 0
    for path in paths:
        with suppress(InputError):  # a run from a recogniser's hypotheses needs no audio
            missed += not has_speech(load_audio(path))
    return missed <= MOST_WITHOUT_SPEECH * len(paths)
