"""How much speaks for a stretch of sound being a command, and how much is needed.

Hours of talk hold stretches as close to a short command as the command itself. They are told
apart by the search's score, which allows less warping, by their length, and by having no pauses
around them. The weights are a logistic regression's, of commands against English sentences.
"""

from typing import NamedTuple

import numpy as np

from .clips import FRAME_SAMPLES, SAMPLE_RATE, frames_of

CLOSENESS_WEIGHT, SCORE_WEIGHT = 0.594, 0.485  # each as a share of the threshold
LENGTH_WEIGHT = 0.067  # of its logarithm
USUAL_SECONDS, LONG_SECONDS = 0.64, 1.0
PAUSE_WEIGHT = 0.009  # for each decibel that the shallower pause lacks
NO_PAUSE_DB, FULL_PAUSE_DB = 5, 25
PAUSE_SAMPLES = 8 * FRAME_SAMPLES

USUAL_THRESHOLD = 0.265
# A clip is meant to hold a command, so less will do, by how many decibels the stretch is louder
# than the rest: a little less amid speech, and much less over a background. Not so in quiet.
NEEDED_IN_A_CLIP = {3: 0.93, 8: 0.72, 24: 0.75, 30: 1.0}
QUIET_DB = 27  # from a clip's loudest frame down to its background


class Proposal(NamedTuple):
    """A stretch that the search found like a command. `start` and `end` count samples."""

    clip: np.ndarray  # with margins, and levelled
    start: int
    end: int
    score: float  # the search's, as a share of its threshold
    pause_db: float  # from its loudest frame down to the sound on its louder side

    def evidence(self, closeness: float) -> float:
        """Given its closeness as a share of the threshold."""
        seconds = min((self.end - self.start) / SAMPLE_RATE, LONG_SECONDS)
        lacking = FULL_PAUSE_DB - np.clip(self.pause_db, NO_PAUSE_DB, FULL_PAUSE_DB)
        return float(
            CLOSENESS_WEIGHT * closeness
            + SCORE_WEIGHT * self.score
            + LENGTH_WEIGHT * np.log(seconds / USUAL_SECONDS)
            - PAUSE_WEIGHT * lacking
        )


def pause_db(surrounded: np.ndarray) -> float:
    """Of a stretch that comes with `PAUSE_SAMPLES` of the sound on each side."""
    levels, side = levels_db(surrounded), PAUSE_SAMPLES // FRAME_SAMPLES
    return float(levels[side:-side].max() - max(levels[:side].mean(), levels[-side:].mean()))


def needed_in_a_stream(threshold: float) -> float:
    """Other talk lies no further from commands whose threshold is low, so those need more."""
    return max(1.0, USUAL_THRESHOLD / threshold)


def needed_in_a_clip(clip: np.ndarray, proposal: Proposal) -> float:
    """The evidence that a stretch of this clip needs."""
    levels = levels_db(clip)
    stretch = slice(proposal.start // FRAME_SAMPLES, proposal.end // FRAME_SAMPLES)
    rest = np.delete(levels, stretch)
    prominence = levels[stretch].max() - np.quantile(rest, 0.9) if len(rest) else 0
    return float(np.interp(prominence, list(NEEDED_IN_A_CLIP), list(NEEDED_IN_A_CLIP.values())))


def is_quiet(clip: np.ndarray) -> bool:
    """Whether a clip has little noise behind its speech."""
    levels = levels_db(clip)
    return bool(levels.max() - np.quantile(levels, 0.1) > QUIET_DB)


def levels_db(sound: np.ndarray) -> np.ndarray:
    """Of each frame, with the treble raised, as consonants are faint."""
    frames = frames_of(sound)
    return 10 * np.log10(frames.var(axis=1) + 2 * np.diff(frames).var(axis=1) + 1e-12)
