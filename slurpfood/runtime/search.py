"""Open-ended DTW of every template along sound that has no end, a step at a time."""

from typing import NamedTuple

import numpy as np

from .matcher import Matcher
from .warping import FAR

NEAREST_TEMPLATES = 3
SENTENCE_STEPS = 30  # a template so long may be said with pauses, though its own were cut out
LEAD = 2  # cells before each template, from which a path may set out


class Match(NamedTuple):
    """A stretch that is like a command. `start` and `end` count steps."""

    score: float
    intent: int
    start: int
    end: int


class Search:
    """Each step of a template meets one step of the sound, at half to twice its own pace.

    So a path's score is the mean of as many cosines as its template has steps, wherever it
    began. All templates lie end to end in one row of cells, which moves on as a whole.
    """

    def __init__(self, matcher: Matcher) -> None:
        self._blocks = matcher.templates.blocks
        members = np.concatenate([block.members for block in self._blocks])
        lengths, intents = matcher.templates.lengths[members], matcher.intents[members]
        self._depth = np.concatenate([np.arange(1 - LEAD, length + 1) for length in lengths])
        self._intents = intents.repeat(lengths + LEAD)
        self._cells, self._leads = np.flatnonzero(self._depth > 0), np.flatnonzero(self._depth == 0)
        self._may_pause = (lengths >= SENTENCE_STEPS).repeat(lengths + LEAD) & (self._depth > 0)
        self._may_pause[(lengths + LEAD).cumsum() - 1] = False
        # Each intent's last cells, filled up with one that no path reaches.
        ends, counts = (lengths + LEAD).cumsum() - 1, np.bincount(intents)
        self._ends = np.zeros((len(counts), counts.max()), int)
        self._ends[np.arange(counts.max()) < counts[:, None]] = ends[intents.argsort(kind="stable")]
        self._voters = np.minimum(counts, NEAREST_TEMPLATES)

        self.steps_heard = 0
        self._totals = np.full((2, len(self._depth)), -FAR)  # at the last step, and the one before
        self._starts = np.zeros((2, len(self._depth)), int)
        self._totals[0, self._leads] = 0

    def advance(self, steps: np.ndarray, silent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score and start of each intent's match that ends on each step: `[steps, intents]`."""
        cosines = np.full((len(steps), len(self._depth)), -FAR)
        cosines[:, self._cells] = np.hstack([steps @ block.steps.T for block in self._blocks])
        totals, starts = np.stack(list(map(self._step, cosines, silent)), axis=1)
        scores = totals / self._depth[self._ends].clip(min=1)
        nearest = np.argsort(-scores, axis=2)[..., :NEAREST_TEMPLATES]
        votes = np.arange(nearest.shape[2]) < self._voters[:, None]
        return (
            np.take_along_axis(scores, nearest, 2).mean(axis=2, where=votes),
            np.take_along_axis(starts, nearest, 2).mean(axis=2, where=votes).round().astype(int),
        )

    def continuation(self, match: Match, slack: int) -> float:
        """The score so far of the best unfinished path of another intent that began with it."""
        going = (self._intents != match.intent) & (abs(self._starts[0] - match.start) <= slack)
        going &= self._depth > 0
        going[self._ends] = False
        return float((self._totals[0, going] / self._depth[going]).max(initial=0))

    def _step(self, cosines: np.ndarray, is_silent: bool) -> tuple[np.ndarray, np.ndarray]:
        (last, earlier), (last_starts, earlier_starts) = self._totals, self._starts
        totals, starts = last[1:-1], last_starts[1:-1]
        for others, their_starts in (
            (earlier[1:-1], earlier_starts[1:-1]),  # the sound is slower
            (last[:-2] + cosines[1:-1], last_starts[:-2]),  # or quicker
        ):
            starts = np.where(others > totals, their_starts, starts)
            totals = np.maximum(others, totals)
        self.steps_heard += 1
        self._totals[1], self._starts[1] = last, last_starts
        self._totals[0, 2:], self._starts[0, 2:] = np.maximum(totals + cosines[2:], -FAR), starts
        if is_silent:
            waits = self._may_pause & (self._totals[1] > self._totals[0])
            self._totals[0, waits], self._starts[0, waits] = (
                self._totals[1, waits],
                self._starts[1, waits],
            )
        self._totals[0, self._leads], self._starts[0, self._leads] = 0, self.steps_heard
        return self._totals[0, self._ends], self._starts[0, self._ends]
