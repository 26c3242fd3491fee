"""The loop of a Brain that finds entities too."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor

from slurpfood.models.slots import SlotModel
from slurpfood.runs.slu_f1 import as_scored, slu_f1
from slurpfood.training import processes
from slurpfood.training.brain import ResumableBrain
from slurpfood.training.examples import Examples
from slurpfood.training.scoring import Scores
from slurpfood.training.sentences import SentenceBatch
from slurpfood_prep.entities import ENTITIES, UNANNOTATED


class TaggingBrain(ResumableBrain):
    """Its `compute_forward` returns a `Reading`, and its `scores` have entities and SLU-F1."""

    model: SlotModel

    @torch.no_grad()
    def evaluate_batch(self, batch: SentenceBatch, stage: sb.Stage) -> Tensor:
        with self.evaluation_ctx:
            reading = self.compute_forward(batch, stage)
        found = self.model.entities(reading, batch.words)
        self._found += zip(batch.rows.tolist(), map(as_scored, found), strict=True)
        return self.compute_objectives(reading, batch, stage)

    def _scores_of(
        self, examples: Examples, evaluate_batch: Callable[[Any], Tensor], stage: sb.Stage
    ) -> Scores:
        self._found: list[tuple[int, str]] = []
        scores = super()._scores_of(examples, evaluate_batch, stage)
        found = [cell for _, cell in sorted(chain(*processes.gathered(self._found)))]
        rows = examples.table.assign(found=found)
        rows = rows[rows[ENTITIES] != UNANNOTATED]
        return scores._replace(entities=found, slu_f1=slu_f1(rows[ENTITIES], rows["found"]))
