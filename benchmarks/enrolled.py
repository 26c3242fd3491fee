"""What the benchmarks of enrolled models share: the models, and people who are new to them."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from slurpfood.audio import load_audio
from slurpfood.audio.speech import FINDER, SpeechOnly
from slurpfood.enrolment.advice import Advice
from slurpfood.enrolment.recordings import default_classifier, enrol
from slurpfood.kshot.draws import Draw, recordings_of, shuffled, split_speakers
from slurpfood.runtime.graphs import load_graphs
from slurpfood.runtime.recogniser import CommandRecogniser
from slurpfood.runtime.steps import Encoder, remembering
from slurpfood_prep.recordings import read_folder

SEED = 1234
CLIPS_REMEMBERED = 4000
classifier = cache(default_classifier)
encoders: dict[str, Encoder] = {}


def enrolled(recordings: pd.DataFrame) -> tuple[CommandRecogniser, Advice]:
    """As `predict` opens it, but all models share their encoders' work on the same sound."""
    model, advice = enrol(recordings, classifier("fused"), classifier("small"))
    with TemporaryDirectory() as scratch:
        model.save(Path(scratch), card="")
        large = load_graphs(Path(scratch), FINDER).recogniser()

    def sharing(name: str, one: CommandRecogniser) -> CommandRecogniser:
        shared = encoders.setdefault(name, remembering(one.encoder, CLIPS_REMEMBERED))
        return replace(one, encoder=shared)

    return replace(sharing("large", large), scout=sharing("small", large.scout)), advice


def enrolled_and_test(
    folder: Path, repeat: int, takes: int, tuning: bool
) -> tuple[CommandRecogniser, pd.DataFrame]:
    """A model of three speakers by three takes, and some takes of the test speakers.

    For `tuning`, the dev speakers stand in for those.
    """
    train, dev, test = split_speakers(read_folder(folder))
    recogniser, _ = enrolled(recordings_of(Draw(3, 3, repeat), train, SEED))
    rows = shuffled(dev if tuning else test, salt=str(repeat))
    return recogniser, rows.groupby(["speaker", "intent"]).head(takes)


def speech_of(path: str | Path) -> np.ndarray:
    return SpeechOnly()(load_audio(path))
