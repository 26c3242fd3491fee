"""Trying the method on the user's own recordings, by holding some of them out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from slurpfood.console import progress_bar
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood.runtime.commands import Commands
from slurpfood.runtime.matcher import Comparison, Matcher
from slurpfood.runtime.verification import Verifier

MOST_FOLDS = 10
# A fold costs the square of the speech, so past about 7 minutes of it there are fewer.
MUCH_SPEECH_STEPS = 10_000
FOLDS_OF_MUCH_SPEECH = 3
HALVINGS = 6
COLUMNS = [
    "fold",
    "answer",
    "closeness",
    "closeness_if_unknown",
    "margin_half_speakers",
    "margin_half_takes",
]


class Trials(NamedTuple):
    """Recordings that were left out, and what each `fold` learnt without them, bar a threshold."""

    rows: pd.DataFrame
    folds: list[Commands]


def cross_validate(
    classifier: TemplateClassifier, recordings: pd.DataFrame, groups: pd.Series
) -> Trials:
    """Learn everything afresh without each group in turn, and answer that group's recordings.

    Where there are many groups or much speech, several are left out at a time.

    Returns
    -------
    Trials
        Its rows are the recordings whose intent another group has too, with these columns added:

        - `answer`, the likeliest intent, and the `closeness` to it;
        - `closeness_if_unknown`, to the likeliest of the other intents, as if the recording's
          own had never been enrolled;
        - `margin_half_speakers` and `margin_half_takes`: how far the right intent's score is ahead
          when the regression sees half of the speakers or of the takes. NaN if there is only one.
    """
    is_much = sum(map(len, classifier.steps_of(recordings))) > MUCH_SPEECH_STEPS
    folds = pd.factorize(groups)[0] % (FOLDS_OF_MUCH_SPEECH if is_much else MOST_FOLDS)
    trials: list[pd.DataFrame] = []
    learnt: list[Commands] = []
    for fold in progress_bar(np.unique(folds), desc="Trying it out", unit="trial"):
        kept = folds != fold
        held = ~kept & recordings["intent"].isin(recordings["intent"][kept])
        if held.any() and recordings["intent"][kept].nunique() > 1:
            train, test = recordings[kept], recordings[held].assign(fold=len(learnt))
            learnt.append(learn_commands(classifier, train))
            trials.append(_trial(learnt[-1], train, test, classifier.steps_of(test)))
    none = recordings[:0].reindex(columns=[*recordings, *COLUMNS])
    return Trials(pd.concat(trials) if trials else none, learnt)


def learn_commands(classifier: TemplateClassifier, recordings: pd.DataFrame) -> Commands:
    """All but their threshold, which the trials choose."""
    classifier.fit_templates(recordings, classifier.blends_of(recordings))
    speakers = recordings["speaker"].to_numpy()
    verifier = Verifier.learn(classifier.matcher, speakers, classifier.degraded)
    return Commands(classifier.intents, classifier.matcher, verifier, threshold=np.nan)


def _trial(
    commands: Commands, train: pd.DataFrame, test: pd.DataFrame, clips: list[np.ndarray]
) -> pd.DataFrame:
    matcher, verifier, labels = commands.matcher, commands.verifier, pd.Index(commands.labels)
    speakers = pd.factorize(train["speaker"])[0]
    takes = train.groupby(["speaker", "intent"]).cumcount().to_numpy()

    comparison = matcher.compare(clips)
    scores = matcher.scores(comparison)
    is_own = np.eye(len(labels), dtype=bool)[labels.get_indexer(test["intent"])]
    best, best_other = scores.argmax(axis=1), np.where(is_own, -np.inf, scores).argmax(axis=1)
    return test.assign(
        answer=labels[best],
        closeness=verifier.closeness(matcher, comparison, best),
        closeness_if_unknown=verifier.closeness(matcher, comparison, best_other),
        margin_half_speakers=_margin_with_half(matcher, comparison, is_own, speakers),
        margin_half_takes=_margin_with_half(matcher, comparison, is_own, takes),
    )


def _margin_with_half(
    matcher: Matcher, comparison: Comparison, is_own: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """Accuracy is often 100% either way, so the right intent's margin is measured instead."""
    count, random = units.max() + 1, np.random.default_rng(0)
    if count < 2:
        return np.full(len(is_own), np.nan)
    margins = []
    for _ in range(HALVINGS):
        first_half = random.permutation(count)[units] < count // 2
        for kept in (first_half, ~first_half):
            scores = matcher.scores_from_some(comparison, kept)
            margins.append(scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1))
    return np.mean(margins, axis=0)
