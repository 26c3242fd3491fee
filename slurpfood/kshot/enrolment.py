"""From labelled recordings to a recogniser, and advice on those recordings."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from slurpfood.experiment import Experiment
from slurpfood.kshot import inspection
from slurpfood.kshot.advice import Advice
from slurpfood.kshot.closeness import Yardstick
from slurpfood.kshot.draws import shuffled
from slurpfood.kshot.enrolled import EnrolledModel
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood.kshot.trials import hold_out
from slurpfood.kshot.warping import numpy_on_one_thread
from slurpfood_prep.errors import refuse

logger = logging.getLogger(__name__)

MOST_TAKES = 100  # of an intent. Matching costs their square, and gains little from more
TAKE_FOLDS = 3
# Where the threshold lies between unknown words (0) and commands (1), by the number of speakers,
# for about 5% false accepts. It varies as a trial has one speaker fewer than the model.
STRICTNESS = {1: 0.2, 2: 0.65, 3: 0.7, 7: 0.45}
THRESHOLD_WITHOUT_TRIALS = 0.2


def default_classifier(
    encoder: str = "fused", cache_folder: Path | None = None
) -> TemplateClassifier:
    """What the `kshot` experiment would use with this encoder, on the CPU."""
    arguments = ["kshot", "--data_folder=unused", f"--encoder={encoder}"]
    hparams = Experiment.from_arguments(arguments).load()
    cache_folder = cache_folder or hparams["cache_folder"]
    return TemplateClassifier(hparams["backbone"], cache_folder, {"device": "cpu"})


@numpy_on_one_thread()
def enrol(recordings: pd.DataFrame, classifier: TemplateClassifier) -> tuple[EnrolledModel, Advice]:
    """Learn from a manifest's usable rows, and try the result on speakers left out in turn."""
    left_out, doubtful = inspection.silent_and_clipped(recordings)
    recordings = _evenly_limited(_without(recordings, left_out))
    classifier.encode(recordings)
    classifier.fit(recordings)
    if copies := inspection.duplicated(recordings, classifier.matcher):
        recordings, left_out = _without(recordings, copies), left_out | copies
        classifier.fit(recordings)
    matcher, labels = classifier.matcher, classifier.intents

    trials = hold_out(classifier, recordings, recordings["speaker"])
    across_speakers = not trials.empty
    if not across_speakers:
        trials = hold_out(
            classifier, recordings, recordings.groupby("intent").cumcount() % TAKE_FOLDS
        )
    threshold = _threshold(trials, recordings["speaker"].nunique() if across_speakers else 1)

    doubtful |= inspection.misfiled(recordings, matcher, labels)
    if across_speakers:
        doubtful |= inspection.misnamed(trials, threshold)
    yardstick = Yardstick.learn(matcher, recordings["speaker"].to_numpy())
    return (
        EnrolledModel(classifier.backbone, labels, matcher, yardstick, threshold),
        Advice(recordings, trials, across_speakers, threshold, left_out, doubtful),
    )


def _threshold(trials: pd.DataFrame, speakers: int) -> float:
    """Between the usual closeness of an unknown word and that of a command.

    A few commands hold too few near misses for the unknown words' tail to be estimated.
    """
    if trials.empty:
        return THRESHOLD_WITHOUT_TRIALS
    unknown, known = trials[["closeness_if_unknown", "closeness"]].median()
    strictness = np.interp(speakers, list(STRICTNESS), list(STRICTNESS.values()))
    return float(unknown + strictness * (known - unknown))


def _without(recordings: pd.DataFrame, remarks: inspection.Remarks) -> pd.DataFrame:
    kept = recordings[~recordings["ID"].isin(list(remarks))]
    lost = recordings["ID"][~recordings["intent"].isin(kept["intent"])]
    refuse("A command has no usable recording", [f"{name}: {remarks[name]}" for name in lost])
    return kept


def _evenly_limited(recordings: pd.DataFrame) -> pd.DataFrame:
    """Every speaker's first take, then every speaker's second, and so on up to `MOST_TAKES`."""
    rows = shuffled(recordings, salt="")
    take = rows.groupby(["speaker", "intent"]).cumcount()
    kept = rows.loc[take.sort_values(kind="stable").index].groupby("intent").head(MOST_TAKES)
    if len(kept) < len(rows):
        logger.info("Using %d recordings of a command at most, spread over speakers.", MOST_TAKES)
    return kept
