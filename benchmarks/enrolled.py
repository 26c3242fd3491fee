"""What the benchmarks of spotting and listening share: a model, and people who are new to it."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from slurpfood.audio import load_audio
from slurpfood.audio.speech import SpeechOnly
from slurpfood.enrolment.recordings import default_classifier, enrol
from slurpfood.inference import Recogniser
from slurpfood.kshot.draws import Draw, recordings_of, shuffled, split_speakers
from slurpfood_prep.recordings import read_folder

SEED = 1234
classifier = cache(default_classifier)


def enrolled_and_test(
    folder: Path, repeat: int, takes: int, tuning: bool
) -> tuple[Recogniser, pd.DataFrame]:
    """A saved model of three speakers by three takes, and some takes of the test speakers.

    For `tuning`, the dev speakers stand in for those.
    """
    train, dev, test = split_speakers(read_folder(folder))
    recordings = recordings_of(Draw(3, 3, repeat), train, SEED)
    model, _ = enrol(recordings, classifier("fused"), classifier("small"))
    with TemporaryDirectory() as scratch:
        model.save(Path(scratch), card="")
        recogniser = Recogniser(scratch)
    rows = shuffled(dev if tuning else test, salt=str(repeat))
    return recogniser, rows.groupby(["speaker", "intent"]).head(takes)


def speech_of(path: str | Path) -> np.ndarray:
    return SpeechOnly()(load_audio(path))
