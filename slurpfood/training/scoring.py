"""A model's output for each row of a manifest. The processes share the rows out."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slurpfood.console import progress_bar
from slurpfood.models.any_pooling import pooled_width
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import CUES, Judged
from slurpfood.training import processes
from slurpfood.training.batching import scoring_plan
from slurpfood.training.examples import Batch, Examples
from slurpfood_prep.errors import InputError


class Scores(NamedTuple):
    """Pooled vectors and log-probabilities in the rows' order, and the rows' mean loss."""

    vectors: Tensor
    cues: Tensor
    log_probabilities: Tensor
    targets: Tensor
    loss: float
    entities: list[str] | None = None  # a tagger's, as cells
    slu_f1: float | None = None

    @property
    def judged(self) -> Judged:
        return Judged(self.vectors, self.cues)

    @property
    def accuracy(self) -> float:
        return (self.log_probabilities.argmax(1) == self.targets).double().mean().item()


@torch.no_grad()
def score(
    model: IntentModel,
    examples: Examples,
    evaluate_batch: Callable[[Batch], Tensor] | None = None,
    most_rows: int | None = None,
    for_rejection: bool = False,
) -> Scores:
    """Score all rows, or a fixed sample of `most_rows`.

    `evaluate_batch` runs the model and returns a loss. The scores are taken at the model's heads,
    so they are those that the saved model gives, whatever else a Brain computes.
    The vectors are those that reach the heads or, `for_rejection`, those that it judges.
    """
    rows = np.sort(np.random.default_rng(0).permutation(len(examples))[:most_rows])
    sizes = examples.seconds if examples.sizes is None else examples.sizes
    plan = scoring_plan(sizes[rows], examples.scoring_batch_size, *processes.place())
    judges_apart = for_rejection and not model.has_fixed_vectors
    width = model.heads.linear.in_features
    if judges_apart:
        width = pooled_width(model.judged_pooling, model.backbone.width)
    vectors = torch.zeros(len(rows), width, device=examples.device)
    log_probabilities = vectors.new_zeros(len(rows), len(model.labels))
    cues = torch.zeros(len(rows), CUES)
    loss_sum = vectors.new_zeros((), dtype=torch.float64)
    batches = examples.batches([rows[places] for places in plan])
    hidden = not processes.is_main()
    shown = progress_bar(batches, desc="Scoring", total=len(plan), leave=False, disable=hidden)
    model.eval()
    for places, batch in zip(plan, shown, strict=True):
        with model.keeping_judged_vectors() if judges_apart else nullcontext():
            pooled, scores, loss = _at_the_heads(model, batch, evaluate_batch)
            if judges_apart and batch.lengths is not None:
                pooled = model.judged_vectors(batch.features, batch.lengths)
        vectors[places], log_probabilities[places] = pooled.float(), scores.float()
        cues[places] = examples.cues(batch, model)
        loss_sum += loss.to(loss_sum) * len(places)
    own = vectors.cpu(), cues, log_probabilities.cpu(), loss_sum.cpu()
    vectors, cues, log_probabilities, loss_sum = (
        torch.stack(parts).sum(0) for parts in zip(*processes.gathered(own), strict=True)
    )
    mean_loss = float(loss_sum) / max(len(rows), 1)  # every row of a test set may be unusable
    return Scores(vectors, cues, log_probabilities, examples.targets[rows], mean_loss)


def _at_the_heads(
    model: IntentModel, batch: Batch, evaluate_batch: Callable[[Batch], Tensor] | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Run a batch. Gives the vectors that first reached the heads, their scores, and any loss."""
    calls: list[tuple[Tensor, Tensor]] = []
    loss = torch.zeros(())
    with model.heads.register_forward_hook(lambda _, given, out: calls.append((given[0], out))):
        if evaluate_batch:
            loss = evaluate_batch(batch)
        else:
            model(batch.features, batch.lengths)
    if not calls:
        raise InputError("compute_forward must score through the model, or its `heads`")
    return *calls[0], loss
