"""Our k-shot system for a grid, in which most draws only add takes to the draw before."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from slurpfood.kshot.templates import TemplateClassifier
from slurpfood.runtime.matcher import Comparison
from slurpfood.runtime.warping import Packed, similarities

WHITENING_TAKES = 2  # on the tuning speakers, as accurate as all seven
LABELS = ["wav", "speaker", "intent"]


class GrowingClassifier(TemplateClassifier):
    """Learns its whitening from each speaker's first few takes of each intent.

    Further takes then change no similarity that is known, so only they have to be matched.
    Scores are the same, but for rounding, whatever was fitted before.
    """

    _first: Sequence[tuple[str, ...]] = ()
    _further: frozenset[tuple[str, ...]] = frozenset()
    _last_scored: tuple[list[str], list[Comparison]] | None = None

    def fit(self, recordings: pd.DataFrame, seed: int = 0, dev: pd.DataFrame | None = None) -> None:
        is_first = recordings.groupby(["speaker", "intent"]).cumcount() < WHITENING_TAKES
        first, further = _rows(recordings[is_first]), _rows(recordings[~is_first])
        if first != self._first or not self._further.issubset(further):
            super().fit(recordings[is_first])
            self._first, self._further, self._last_scored = first, frozenset(), None
        if new := [row for row in further if row not in self._further]:
            added = pd.DataFrame(new, columns=LABELS)
            numbers = pd.Index(self.intents).get_indexer(added["intent"])
            self.matcher = self.matcher.extended(self.steps_of(added), numbers)
            self._further = frozenset(further)

    def _compared(self, recordings: pd.DataFrame) -> Iterable[Comparison]:
        paths = recordings["wav"].tolist()
        if self._last_scored and self._last_scored[0] == paths:
            batches = list(map(self._caught_up, self._last_scored[1]))
        else:
            batches = list(super()._compared(recordings))
        self._last_scored = paths, batches
        return batches

    def _caught_up(self, comparison: Comparison) -> Comparison:
        """With columns for the templates that have been added since it was made."""
        added = list(self.matcher.templates)[comparison.similarity.shape[1] :]
        if not added:
            return comparison
        columns = similarities(comparison.clips, Packed(added))
        return comparison._replace(similarity=np.hstack([comparison.similarity, columns]))


def _rows(recordings: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(recordings[LABELS].itertuples(index=False, name=None))
