"""What `predict` would say of the trials' recordings: it searches those that it refuses whole."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from slurpfood.audio import load_audio
from slurpfood.console import progress_bar
from slurpfood.enrolment.threshold import GAIN, Rates, expected_rates
from slurpfood.enrolment.trials import Trials
from slurpfood.kshot.draws import first_takes_first, shuffled
from slurpfood.runtime.recogniser import CommandRecogniser
from slurpfood.runtime.steps import remembering

MOST_SEARCHED = 100  # more would hardly narrow the intervals, which allow for other voices
CLIPS_REMEMBERED = 256


@dataclass(frozen=True)
class Rehearsal:
    """A model as each fold of the trials learnt it, with the threshold that was then chosen."""

    trials: Trials
    folds: list[CommandRecogniser]
    threshold: float

    @classmethod
    def of(cls, trials: Trials, model: CommandRecogniser, scout: Self | None = None) -> Self:
        encoder = remembering(model.encoder, CLIPS_REMEMBERED)
        threshold = model.threshold / GAIN.get(trials.rows["speaker"].nunique(), 1)
        scouts = scout.folds if scout else [None] * len(trials.folds)
        folds = [
            CommandRecogniser(replace(one, threshold=threshold), encoder, model.finder, scout=other)
            for one, other in zip(trials.folds, scouts, strict=True)
        ]
        return cls(trials, folds, model.threshold)

    def rates(self) -> Rates:
        rows = first_takes_first(shuffled(self.trials.rows, salt="")).head(MOST_SEARCHED)
        bar = progress_bar(rows.iterrows(), total=len(rows), desc="Searching", unit="clip")
        return expected_rates(pd.DataFrame([self._searched(row) for _, row in bar]), self.threshold)

    def _searched(self, trial: pd.Series) -> pd.Series:
        """The trial, with whatever a search of its recording finds closer."""
        knowing, clip, trial = self.folds[trial["fold"]], load_audio(trial["wav"]), trial.copy()
        speech_samples = len(knowing.finder.speech_only(clip, full_margins=True))
        if trial["closeness"] < knowing.threshold:
            for answer in knowing.search(clip, speech_samples):
                if (closeness := knowing.closeness_of(answer)) > trial["closeness"]:
                    trial["answer"], trial["closeness"] = answer.best_guess, closeness
        found = knowing.without(trial["intent"]).search(clip, speech_samples)
        trial["closeness_if_unknown"] = max(
            [trial["closeness_if_unknown"], *map(knowing.closeness_of, found)]
        )
        return trial
