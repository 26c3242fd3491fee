"""Recordings that look wrong. Each check gives a remark for every `ID` that it suspects."""

import numpy as np
import pandas as pd

from slurpfood.audio import as_clip, decode
from slurpfood.runtime.matcher import Matcher
from slurpfood.runtime.stationarity import is_stationary
from slurpfood_prep.errors import InputError, refuse

NEAR_PEAK = 0.98
CLIPPED_SHARE = 0.01  # of the samples that reach a tenth of the peak
COPY_SIMILARITY = 0.9
MISFILED_MARGIN = 0.3

Remarks = dict[str, str]


def silent_and_clipped(recordings: pd.DataFrame) -> tuple[Remarks, Remarks]:
    """Listen to every file, and name all that cannot be read."""
    silent, clipped, problems = {}, {}, []
    for name, path in zip(recordings["ID"], recordings["wav"], strict=True):
        try:
            samples = decode(path)
        except InputError as error:
            problems.append(str(error))
            continue
        if is_stationary(as_clip(samples)):
            silent[name] = "silent, or only steady noise"
        elif _is_clipped(samples):
            clipped[name] = "clipped: it was recorded too loud"
    refuse("Mend or remove these recordings", problems)
    return silent, clipped


def duplicated(recordings: pd.DataFrame, matcher: Matcher) -> Remarks:
    """Copies, in any format, bar the first. If their intents differ, none can be trusted."""
    names = recordings["ID"].tolist()
    remarks: dict[str, str] = {}
    same = matcher.similarity > COPY_SIMILARITY
    np.fill_diagonal(same, False)
    for copy, other in np.argwhere(same):
        if names[other] < names[copy] or matcher.intents[other] != matcher.intents[copy]:
            remarks.setdefault(names[copy], f"a duplicate of {names[other]}")
    return remarks


def misfiled(recordings: pd.DataFrame, matcher: Matcher, labels: list[str]) -> Remarks:
    """Recordings that all the others clearly place under another intent."""
    scores = matcher.scores_left_out()
    margins = scores.max(axis=1) - scores[np.arange(len(scores)), matcher.intents]
    has_company = recordings.groupby("intent")["ID"].transform("size").to_numpy() > 2
    return {
        recordings["ID"].iloc[row]: _sounds_like(labels[scores[row].argmax()])
        for row in np.flatnonzero((margins > MISFILED_MARGIN) & has_company)
    }


def misnamed(trials: pd.DataFrame, threshold: float) -> Remarks:
    """Whole folders that are heard as one other intent.

    Such takes vouch for each other, so `misfiled` cannot see them.
    """
    remarks: dict[str, str] = {}
    for (_, intent), takes in trials.groupby(["speaker", "intent"]):
        answer, *other_answers = set(takes["answer"])
        is_sure = takes["closeness"].median() >= threshold and len(takes) > 1
        if answer != intent and is_sure and not other_answers:
            remarks |= dict.fromkeys(takes["ID"], _sounds_like(answer))
    return remarks


def _sounds_like(intent: str) -> str:
    return f"probably in the wrong folder: it sounds like {intent}"


def _is_clipped(samples: np.ndarray) -> bool:
    heights = np.abs(samples) / np.abs(samples).max()
    return np.sum(heights > NEAR_PEAK) > CLIPPED_SHARE * np.sum(heights > 0.1)
