"""Which level of folders holds the speakers and which the commands, judged by the audio."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from slurpfood.audio import FRAME_SAMPLES, frames_of, load_audio
from slurpfood.enrolment.inspection import silent_and_clipped
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood.runtime.steps import normalised
from slurpfood.runtime.warping import Packed, similarities
from slurpfood_prep.errors import InputError
from slurpfood_prep.recordings import SWAPPED_ADVICE

MOST_FOLDERS, MOST_TAKES = 8, 2  # of each level, and of each pair of folders
VOICE_WEIGHT = 0.5
LEAST_MARGIN = 0.1
LEAST = 0.01
TINY = 1e-9


def check_levels(recordings: pd.DataFrame, classifier: TemplateClassifier) -> None:
    """Refuse `<command>/<speaker>/`, which would make a recogniser of people."""
    is_in_folders = recordings["ID"].str.count("/") == 2
    sample = _sample(recordings[is_in_folders])
    try:
        sample = sample[~sample["ID"].isin(list(silent_and_clipped(sample)[0]))]
    except InputError:  # enrolment goes on to name every such file
        return
    if all(pairs.any() for pairs in _pairs(sample)):
        classifier.encode(sample)
        spectra = np.array([mean_spectrum(load_audio(path)) for path in sample["wav"]])
        if is_swapped(
            sample, word_similarities(classifier.steps_of(sample)), cdist(spectra, spectra)
        ):
            outer, inner = (
                ", ".join(sample[level].unique()[:3]) for level in ("speaker", "intent")
            )
            raise InputError(
                f"By their sound, the outer folders ({outer}) are commands, and the inner ones "
                f"({inner}) are speakers. {SWAPPED_ADVICE} If they are right as they are, add "
                '--pattern "{speaker}/{intent}/{take}"'
            )


def is_swapped(recordings: pd.DataFrame, words: np.ndarray, voices: np.ndarray) -> bool:
    """Whether a "speaker" keeps to the same words, and an "intent" to the same voice.

    Neither sign will do alone: two commands may be near twins, and a room may change with the day.
    `words` holds the similarity of each pair of recordings, and `voices` their distance.
    """
    one_speaker, one_intent = _pairs(recordings)
    by_words, by_voice = (
        np.log(max(table[one_speaker].mean(), LEAST) / max(table[one_intent].mean(), LEAST))
        for table in (words, voices)
    )
    folders = recordings.groupby(["speaker", "intent"]).ngroups
    margin = max(1 / folders, LEAST_MARGIN)  # a few folders may mislead by chance
    return bool(by_words > 0 and by_words + VOICE_WEIGHT * by_voice > margin)


def word_similarities(clips: list[np.ndarray]) -> np.ndarray:
    """By DTW, with each clip's own mean taken away, since that is mostly voice and microphone."""
    centred = [steps - steps.mean(axis=0) for steps in clips]
    spread = np.concatenate(centred).std(axis=0) + TINY
    packed = Packed([normalised(steps / spread) for steps in centred])
    return similarities(packed, packed)


def mean_spectrum(clip: np.ndarray) -> np.ndarray:
    """The shape of its long-term log spectrum."""
    power = np.abs(np.fft.rfft(frames_of(clip) * np.hanning(FRAME_SAMPLES))) ** 2
    spectrum = np.log(power + TINY).mean(axis=0)
    return spectrum - spectrum.mean()


def _sample(recordings: pd.DataFrame) -> pd.DataFrame:
    """A few takes from the folders that have most in common."""
    takes = recordings.groupby(["speaker", "intent"]).head(MOST_TAKES)
    for level in ("intent", "speaker"):
        takes = takes[takes[level].isin(takes[level].value_counts().index[:MOST_FOLDERS])]
    return takes


def _pairs(recordings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs share only their speaker, and which only their intent."""
    speakers, intents = (pd.factorize(recordings[level])[0] for level in ("speaker", "intent"))
    same_speaker, same_intent = speakers[:, None] == speakers, intents[:, None] == intents
    return same_speaker & ~same_intent, same_intent & ~same_speaker
