"""From labelled recordings to a recogniser, and advice on those recordings."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from slurpfood.audio import Transform
from slurpfood.config.experiment import Experiment
from slurpfood.enrolment import inspection
from slurpfood.enrolment.advice import Advice
from slurpfood.enrolment.backgrounds import BACKGROUNDS
from slurpfood.enrolment.model import Enrolled, EnrolledModel
from slurpfood.enrolment.rehearsal import Rehearsal
from slurpfood.enrolment.threshold import choose_threshold
from slurpfood.enrolment.trials import Trials, cross_validate, learn_commands
from slurpfood.kshot.draws import first_takes_first, shuffled
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood_prep.errors import InputError, refuse

logger = logging.getLogger(__name__)

# Matching costs the square of the recordings, and gains little from more than these.
MOST_TAKES = 100  # of an intent
MOST_RECORDINGS = 2000
MOST_COMMANDS = 500
TAKE_FOLDS = 3


def default_classifier(
    encoder: str = "fused",
    cache_folder: Path | None = None,
    backgrounds: Sequence[Transform] = BACKGROUNDS,
) -> TemplateClassifier:
    """A classifier on the CPU, with `backgrounds`, and this encoder as `kshot` would set it up."""
    arguments = ["kshot", "--data_folder=unused", f"--encoder={encoder}"]
    hparams = Experiment.from_arguments(arguments).load()
    cache_folder = cache_folder or hparams["cache_folder"]
    return TemplateClassifier(hparams["backbone"], cache_folder, {"device": "cpu"}, backgrounds)


def enrol(
    recordings: pd.DataFrame,
    classifier: TemplateClassifier,
    small_classifier: TemplateClassifier | None = None,
    always_answers: bool = False,
) -> tuple[EnrolledModel, Advice]:
    """Learn from a manifest's usable rows, and try the result on speakers left out in turn."""
    if (commands := recordings["intent"].nunique()) > MOST_COMMANDS:
        raise InputError(
            f"There are {commands} commands, and a model takes {MOST_COMMANDS} at most"
        )
    left_out, doubtful = inspection.silent_and_clipped(recordings)
    recordings = _evenly_limited(_without(recordings, left_out))
    classifier.encode(recordings)
    classifier.fit(recordings)
    if copies := inspection.duplicated(recordings, classifier.matcher):
        recordings, left_out = _without(recordings, copies), left_out | copies
    large, trials, across_speakers = _learn(recordings, classifier, always_answers)
    small = small_trials = rates = small_rates = None
    if small_classifier:
        small, small_trials, _ = _learn(recordings, small_classifier, always_answers)
    model = EnrolledModel(large, small)

    doubtful |= inspection.misfiled(recordings, large.commands.matcher, large.commands.labels)
    if across_speakers:
        doubtful |= inspection.misnamed(trials.rows, large.commands.threshold)
    if across_speakers and not always_answers:
        whole = model.recogniser()
        scout = Rehearsal.of(small_trials, whole.scout) if small_trials and whole.scout else None
        rates = Rehearsal.of(trials, whole, scout).rates()
        small_rates = scout.rates() if scout else None
    advice = Advice(
        recordings,
        trials.rows,
        across_speakers,
        left_out,
        doubtful,
        always_answers,
        rates,
        small_rates,
    )
    return model, advice


def _learn(
    recordings: pd.DataFrame, classifier: TemplateClassifier, always_answers: bool
) -> tuple[Enrolled, Trials, bool]:
    classifier.encode(recordings)
    commands = learn_commands(classifier, recordings)
    trials = cross_validate(classifier, recordings, recordings["speaker"])
    across_speakers = not trials.rows.empty
    if not across_speakers:
        trials = cross_validate(
            classifier, recordings, recordings.groupby("intent").cumcount() % TAKE_FOLDS
        )
    speakers = trials.rows["speaker"].nunique() if across_speakers else 1
    threshold = choose_threshold(trials.rows, speakers)
    commands = replace(commands, threshold=threshold, always_answers=always_answers)
    return Enrolled(classifier.backbone, commands), trials, across_speakers


def _without(recordings: pd.DataFrame, remarks: inspection.Remarks) -> pd.DataFrame:
    kept = recordings[~recordings["ID"].isin(list(remarks))]
    lost = recordings["ID"][~recordings["intent"].isin(kept["intent"])]
    refuse("A command has no usable recording", [f"{name}: {remarks[name]}" for name in lost])
    return kept


def _evenly_limited(recordings: pd.DataFrame) -> pd.DataFrame:
    """No more of each intent than its share, spread over the speakers."""
    share = min(MOST_TAKES, MOST_RECORDINGS // recordings["intent"].nunique())
    kept = first_takes_first(shuffled(recordings, salt="")).groupby("intent").head(share)
    if len(kept) < len(recordings):
        logger.info("Using %d recordings of a command at most, spread over speakers.", share)
    return kept
