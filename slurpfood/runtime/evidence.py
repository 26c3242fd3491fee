"""How much speaks for a stretch of sound being a command, and how much is needed.

Hours of talk hold stretches as close to a short command as the command itself. They are told
apart by the search's score, which allows less warping, and by the speech that runs into them.
The weights are a logistic regression's, of commands against English sentences.
"""

from typing import NamedTuple, Self

import numpy as np

from .clips import PEAK_LEVEL, SAMPLE_RATE, frames_of, peak_of
from .speech import WINDOW_SAMPLES, SpeechFinder

CLOSENESS_WEIGHT, SCORE_WEIGHT = 0.6, 0.4  # each as a share of the threshold
TALK_WEIGHT = 0.2  # below the regression's, which loses commands said one after another
SHORT_SECONDS, SHORTNESS_WEIGHT = 0.45, 0.1  # of the logarithm of a length under that

BEFORE_SAMPLES, AFTER_SAMPLES = 16 * WINDOW_SAMPLES, 5 * WINDOW_SAMPLES  # more would be waited for
NEAREST_BEFORE, NEAREST_AFTER = 3, 2  # windows
SAME_VOICE_DB, BACKGROUND_DB = 10, 18  # how much fainter the speech around is

USUAL_THRESHOLD = 0.265
# Evidence is a share of the threshold, but other talk lies no further from commands whose
# threshold is low. So under these thresholds, more is needed.
LEAST_IN_A_STREAM, LEAST_IN_A_CLIP = USUAL_THRESHOLD, 0.22
NEEDED, NEEDED_AMID_OTHER_SOUND = 0.89, 0.76
QUIET_DB = 27  # from a clip's loudest frame down to its background


class Proposal(NamedTuple):
    """A stretch that the search found like a command. `start` and `end` count samples."""

    clip: np.ndarray  # with margins, and levelled
    surrounded: np.ndarray  # with `BEFORE_SAMPLES` and `AFTER_SAMPLES`
    start: int
    end: int
    score: float  # the search's, as a share of its threshold


class Evidence(NamedTuple):
    """Call it with a proposal's closeness, as a share of the threshold."""

    without_closeness: float
    is_alone: bool  # whether no speech touches it

    @classmethod
    def of(cls, proposal: Proposal, finder: SpeechFinder) -> Self:
        edges = BEFORE_SAMPLES, -AFTER_SAMPLES
        gain = PEAK_LEVEL / peak_of(proposal.surrounded[slice(*edges)])
        before, stretch, after = np.split((gain * proposal.surrounded).clip(-1, 1), edges)
        # Each side is heard towards the stretch, as the detector is slow to forget speech.
        speech_before = finder.probabilities_afresh(before)[-NEAREST_BEFORE:].mean()
        speech_after = finder.probabilities_afresh(after[::-1])[-NEAREST_AFTER:].mean()
        speech = min(speech_before + speech_after, 1)

        around = max(np.quantile(_plain_levels_db(side), 0.9) for side in (before, after))
        fainter = _plain_levels_db(stretch).max() - around
        background = speech_before * np.interp(fainter, (SAME_VOICE_DB, BACKGROUND_DB), (0, 1))
        shortness = max(np.log(SHORT_SECONDS * SAMPLE_RATE / len(stretch)), 0)
        against = TALK_WEIGHT * speech * (1 - background) + SHORTNESS_WEIGHT * shortness
        return cls(float(SCORE_WEIGHT * proposal.score - against), bool(speech < 0.5))

    def __call__(self, closeness: float) -> float:
        return CLOSENESS_WEIGHT * closeness + self.without_closeness


class Needed(NamedTuple):
    """The evidence that a proposal must have."""

    amid_speech: float
    alone: float

    @classmethod
    def in_a_stream(cls, threshold: float) -> Self:
        needed = NEEDED * max(1.0, LEAST_IN_A_STREAM / threshold)
        return cls(needed, needed)

    @classmethod
    def in_a_clip(cls, threshold: float, is_quiet: bool) -> Self:
        """A clip is meant to hold a command, so less will do where other sound may spoil it."""
        scale = max(1.0, LEAST_IN_A_CLIP / threshold)
        less = scale * NEEDED_AMID_OTHER_SOUND
        return cls(less, scale * NEEDED if is_quiet else less)


def is_quiet(clip: np.ndarray) -> bool:
    """Whether a clip has little noise behind its speech."""
    levels = levels_db(clip)
    return bool(levels.max() - np.quantile(levels, 0.1) > QUIET_DB)


def levels_db(sound: np.ndarray) -> np.ndarray:
    """Of each frame, with the treble raised, as consonants are faint."""
    frames = frames_of(sound)
    return 10 * np.log10(frames.var(axis=1) + 2 * np.diff(frames).var(axis=1) + 1e-12)


def _plain_levels_db(sound: np.ndarray) -> np.ndarray:
    return 10 * np.log10(frames_of(sound).var(axis=1) + 1e-12)
