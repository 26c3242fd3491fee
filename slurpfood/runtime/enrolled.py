"""An enrolled model in use: its sensitivity can be set, and idle threads are kept from spinning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from .answer import Answer
from .recogniser import USUAL_SENSITIVITY, CommandRecogniser
from .spotting import Spot, Spotter


class EnrolledRecogniser:
    """`decides` on each command. A `scout`, if there is one, does the searching for it."""

    sensitivity = USUAL_SENSITIVITY

    def __init__(self, decides: CommandRecogniser, scout: CommandRecogniser | None = None) -> None:
        self.labels = decides.labels
        self._decides, self._scout = decides, scout
        self._threads = ThreadpoolController()

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """The command in each clip, wherever it lies."""
        with self._threads.limit(limits=1, user_api="blas"):  # the encoder has the other cores
            return self.recogniser().recognise(clips)

    def spotter(self) -> "OneThreadSpotter":
        """A listener for one unbroken stretch of sound."""
        return OneThreadSpotter(self.recogniser().spotter(), self._threads)

    def recogniser(self) -> CommandRecogniser:
        """At the present sensitivity."""
        scout = self._scout and replace(self._scout, sensitivity=self.sensitivity)
        return replace(self._decides, sensitivity=self.sensitivity, scout=scout)


class OneThreadSpotter(NamedTuple):
    """Listening is many small jobs, between which a pool of threads would spin."""

    spotter: Spotter
    threads: ThreadpoolController

    def hear(self, samples: np.ndarray) -> list[Spot]:
        with self.threads.limit(limits=1):
            return self.spotter.hear(samples)

    def finish(self) -> list[Spot]:
        with self.threads.limit(limits=1):
            return self.spotter.finish()
