"""From the trials to a threshold, and to what new speakers will get with it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from slurpfood.runtime.evidence import USUAL_THRESHOLD
from slurpfood.statistics import Estimate, accuracy_interval

# New speakers' closeness over the trials', by the number of speakers. A lone speaker's trials meet
# her own voice, and come out too close. Those of two meet one voice, and come out too far.
GAIN = {1: 0.76, 2: 1.18}
USUAL_CLOSENESS = 0.36
THRESHOLD_WITHOUT_TRIALS = 0.275
THRESHOLD_OF_ONE_SPEAKER = 0.235  # how well she matches herself says nothing of other voices
LEAST_REFUSED = 0.9  # of other words, by a threshold under the usual one
LEAST_SHARE_OF_GAP = 0.35  # from unrelated words up to commands, for an encoder of another scale

# Steps are centred on the commands, which so repel each other: a new word lies closer to one than
# another command does, by this over their number.
REPULSION = 0.25
# How far a voice and its microphone move closeness, as a share of it: a 95% bound.
SPEAKER_SPREAD = 0.33
NEW_SPEAKERS = 4


class Rates(NamedTuple):
    """The shares of commands that are right and accepted, and of other words that are accepted."""

    accepted: Estimate
    false_accepts: Estimate


def choose_threshold(trials: pd.DataFrame, speakers: int) -> float:
    """The usual one, moved halfway to what these trials ask for, as they are few and noisy.

    Commands of many wordings ask for a low one, but get it only so far as other words stay out.
    """
    right = trials[trials["answer"] == trials["intent"]]  # a misfiled take is no unknown word
    if right.empty:
        return THRESHOLD_WITHOUT_TRIALS
    command = right["closeness"].median() * GAIN.get(speakers, 1)
    unrelated = right["closeness_if_unknown"].quantile(0.25)
    usual = USUAL_THRESHOLD * np.sqrt(max(command, 0) / USUAL_CLOSENESS)
    if speakers == 1:
        usual = THRESHOLD_OF_ONE_SPEAKER
    safe = min(_as_new_words(right, speakers).quantile(LEAST_REFUSED), USUAL_THRESHOLD)
    return float(max(usual, safe, unrelated + LEAST_SHARE_OF_GAP * (command - unrelated)))


def expected_rates(trials: pd.DataFrame, threshold: float) -> Rates:
    """For a few new speakers, from trials that left speakers out.

    So few voices cannot show how voices differ. The intervals therefore allow for speakers whose
    closeness is higher or lower throughout, as well as for the luck of these recordings.
    """
    speakers = trials["speaker"].nunique()
    doubt = SPEAKER_SPREAD * np.sqrt(1 / speakers + 1 / NEW_SPEAKERS)

    def rate(closeness: pd.Series) -> Estimate:
        fewest, likeliest, most = (
            accuracy_interval(closeness >= threshold * share, trials["ID"])
            for share in (1 + doubt, 1, 1 - doubt)
        )
        return Estimate(likeliest.value, fewest.low, most.high)

    own = trials["closeness"] * GAIN.get(speakers, 1)
    false_accepts = rate(_as_new_words(trials, speakers))
    # The words that people say may all be less like the commands than those are like each other.
    return Rates(
        rate(own.where(trials["answer"] == trials["intent"])), false_accepts._replace(low=0)
    )


def _as_new_words(trials: pd.DataFrame, speakers: int) -> pd.Series:
    """The closeness that other words would have, from new speakers."""
    closeness = trials["closeness_if_unknown"] * GAIN.get(speakers, 1)
    return closeness + REPULSION / trials["intent"].nunique()
