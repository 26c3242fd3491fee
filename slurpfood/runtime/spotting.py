"""Commands in unbroken sound: a search proposes stretches, and each is then judged as a clip."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .answer import Answer
from .clips import FRAME_SAMPLES, at_fixed_level
from .commands import Commands
from .evidence import AFTER_SAMPLES, BEFORE_SAMPLES, Proposal, levels_db
from .search import Match, Search
from .steps import EDGE_FRAMES, FRAMES_PER_STEP, Encoder, in_twos

STEP_SAMPLES = FRAMES_PER_STEP * FRAME_SAMPLES
MARGIN_SAMPLES = EDGE_FRAMES * FRAME_SAMPLES
# These count steps of 40 ms.
LIVE_HOP = 4
CONTEXT_BEFORE, CONTEXT_AFTER = 10, 2  # that the encoder hears around the steps of a hop
PEAK_WAIT = 2  # for a better end of the same command
SAME_EDGE = 3  # two stretches that begin or end within this do so together
LONGEST_WAIT = 50  # for a longer command

PROPOSED_AT = 0.47  # of the threshold
LONGER_TRIED_AT = 0.7  # of the score of a match that it contains
STILL_GOING = 0.8  # of a match's score, which a longer command must have so far to be awaited
SILENT_DB = 20  # below the loudest step nearby
OVERLAP = 0.35  # of the shorter stretch, beyond which two cannot both be commands


class Spot(NamedTuple):
    """An answer to part of a sound. `start` and `end` count samples."""

    answer: Answer
    start: int
    end: int


class Spotter:
    """Hears one stretch of sound, of any length and level, and gives each command in it once.

    Parameters
    ----------
    commands, encoder
        What the search runs on.
    threshold : float
        The closeness that a command of these needs.
    verify : callable
        The answer to a proposal, if it is worth one.
    hop : int
        How many steps it gathers at a time. More is cheaper, and later.
    """

    def __init__(
        self,
        commands: Commands,
        encoder: Encoder,
        threshold: float,
        verify: Callable[[Proposal], Answer | None],
        hop: int = LIVE_HOP,
    ) -> None:
        self._encoder, self._verify, self._hop = encoder, verify, hop
        self._whitening, self._search = commands.matcher.whitening, Search(commands.matcher)
        self._threshold = threshold
        longest = 2 * int(commands.matcher.templates.lengths.max())
        self._memory = longest + LONGEST_WAIT + CONTEXT_BEFORE + hop
        self._sound, self._forgotten = np.zeros(0, np.float32), 0
        self._rising: dict[int, Match] = {}  # each intent's best match, until it has peaked
        self._tried: list[Match] = []
        self._held: list[tuple[Match, Answer]] = []  # accepted, unless a rival comes
        self._given: list[Match] = []

    def hear(self, samples: np.ndarray) -> list[Spot]:
        """The commands that are settled once these samples have been heard too."""
        self._sound, spots = np.concatenate([self._sound, samples], dtype=np.float32), []
        while self._steps_waiting() >= self._hop + CONTEXT_AFTER:
            self._advance(self._hop)
            spots += self._settled()
            self._forget()
        return spots

    def finish(self) -> list[Spot]:
        """The commands that were still in doubt, now that the sound has ended or paused.

        If it goes on after all, so may `hear`.
        """
        if self._steps_waiting() > 0:
            self._advance(self._steps_waiting())
        self._try(list(self._rising.values()))
        return self._give(self._held)

    def _steps_waiting(self) -> int:
        return self._forgotten + len(self._sound) // STEP_SAMPLES - self._search.steps_heard

    def _advance(self, count: int) -> None:
        first = self._search.steps_heard
        steps, silent = self._encoded(first, first + count)
        by_step = zip(*self._search.advance(self._whitening([steps])[0], silent), strict=True)
        for end, (scores, starts) in enumerate(by_step, first + 1):
            for intent in np.flatnonzero(scores > PROPOSED_AT * self._threshold).tolist():
                match = Match(float(scores[intent]), intent, int(starts[intent]), end)
                self._rising[intent] = max(match, self._rising.get(intent, match))
            self._try([match for match in self._rising.values() if end - match.end >= PEAK_WAIT])

    def _encoded(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """These steps, heard in their context, and which of them are silent."""
        before = min(start, CONTEXT_BEFORE)
        window = self._clip((start - before) * STEP_SAMPLES, (end + CONTEXT_AFTER) * STEP_SAMPLES)
        steps, levels = in_twos(self._encoder(window)), in_twos(levels_db(window)[:, None])[:, 0]
        silent = levels[before:][: end - start] < levels.max() - SILENT_DB
        # An encoder of another rate is brought to ours.
        places = (before + np.arange(end - start) + 0.5) * STEP_SAMPLES / len(window)
        return steps[(places * len(steps)).astype(int)], silent

    def _clip(self, start: int, end: int) -> np.ndarray:
        """Samples as a clip of their own, with silence for any that lie beyond the sound."""
        start, end = (place - self._forgotten * STEP_SAMPLES for place in (start, end))
        lacking = max(-start, 0), max(end - len(self._sound), 0)
        return np.pad(at_fixed_level(self._sound[max(start, 0) : end]), lacking)

    def _try(self, peaks: list[Match]) -> None:
        for match in sorted(peaks, reverse=True):
            del self._rising[match.intent]
            if self._is_worth_trying(match):
                self._tried.append(match)
                answer = self._verify(self._proposal(match))
                if answer and not answer.reason:
                    self._hold(match, answer)

    def _proposal(self, match: Match) -> Proposal:
        start, end = match.start * STEP_SAMPLES, match.end * STEP_SAMPLES
        clip = self._clip(start - MARGIN_SAMPLES, end + MARGIN_SAMPLES)
        surrounded = self._clip(start - BEFORE_SAMPLES, end + AFTER_SAMPLES)
        return Proposal(clip, surrounded, start, end, match.score / self._threshold)

    def _is_worth_trying(self, match: Match) -> bool:
        """Unless a better one clashes with it. That may be the start of a longer command."""
        return not any(_clash(match, other) for other in self._given) and all(
            match.intent != other.intent
            and _contains(match, other)
            and match.score > LONGER_TRIED_AT * other.score
            for other in [*self._tried, *self._rising.values()]
            if _clash(match, other) and other.score > match.score
        )

    def _hold(self, match: Match, answer: Answer) -> None:
        """Of two that clash, the one that contains the other stays, or else the surer."""
        for other, its_answer in self._held:
            is_surer = answer.confidence > its_answer.confidence
            wins = _contains(match, other) or (is_surer and not _contains(other, match))
            if answer.intent == its_answer.intent:
                wins = is_surer
            if _clash(match, other) and not wins:
                return
        self._held = [held for held in self._held if not _clash(match, held[0])]
        self._held.append((match, answer))

    def _settled(self) -> list[Spot]:
        return self._give([held for held in self._held if not self._may_be_beaten(held[0])])

    def _may_be_beaten(self, match: Match) -> bool:
        return self._search.steps_heard - match.end < LONGEST_WAIT and (
            self._search.continuation(match, SAME_EDGE) > STILL_GOING * match.score
            or any(
                _clash(match, other) and self._is_worth_trying(other)
                for other in self._rising.values()
            )
        )

    def _give(self, settled: list[tuple[Match, Answer]]) -> list[Spot]:
        self._held = [held for held in self._held if held not in settled]
        self._given += [match for match, _ in settled]
        return [
            Spot(answer, match.start * STEP_SAMPLES, match.end * STEP_SAMPLES)
            for match, answer in sorted(settled, key=lambda held: held[0].start)
        ]

    def _forget(self) -> None:
        oldest = max(self._search.steps_heard - self._memory, 0)
        self._sound = self._sound[(oldest - self._forgotten) * STEP_SAMPLES :]
        self._forgotten = oldest
        self._tried = [match for match in self._tried if match.end > oldest]
        self._given = [match for match in self._given if match.end > oldest]


def _clash(first: Match, second: Match) -> bool:
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared > OVERLAP * min(first.end - first.start, second.end - second.start)


def _contains(outer: Match, inner: Match) -> bool:
    beyond = inner.start - outer.start, outer.end - inner.end
    return min(beyond) >= -SAME_EDGE and max(beyond) > SAME_EDGE
