"""The one interface of k-shot classifiers, shared by the grid and by enrolment."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd


class Classifier(ABC):
    """Learns intents from a few recordings.

    Recordings are rows of a manifest: `wav`, `speaker` and `intent`. One object serves a whole
    grid: `encode` is called once, then `fit` and `scores` for each draw.

    Attributes
    ----------
    intents : list of str
        The sorted intents of the last `fit`, which name the columns of `scores`.
    """

    intents: list[str]

    @abstractmethod
    def encode(self, recordings: pd.DataFrame) -> None:
        """Pass every training and test recording of later calls through the frozen front end.

        Nothing may be learnt here, because test recordings are among them.
        """

    @abstractmethod
    def fit(self, recordings: pd.DataFrame, seed: int, dev: pd.DataFrame | None = None) -> None:
        """Forget any earlier fit and learn from `recordings`, the same way for the same seed.

        `dev` holds other speakers, on whom an epoch may be chosen, if the corpus can spare any.
        They have not been encoded, as a classifier that chooses nothing would waste the work.
        """

    @abstractmethod
    def scores(self, recordings: pd.DataFrame) -> np.ndarray:
        """`[recordings, intents]`, higher for a likelier intent. Only `wav` may be read."""

    def predict(self, recordings: pd.DataFrame) -> np.ndarray:
        """The likeliest intent of each recording."""
        return np.array(self.intents, dtype=object)[self.scores(recordings).argmax(axis=1)]
