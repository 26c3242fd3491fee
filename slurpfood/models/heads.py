"""A linear head for each part of the label."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slurpfood.models.labels import Labels
from slurpfood.models.scaling import standardising_scale

INDICATOR_SCALE = 8  # what an indicator is brought to where it is present
LASSO_FACTOR = 5  # of the penalty on indicators' weights, beside that on the others
FEW_ROWS = 300


class Heads(nn.Module):
    """Scores each answer as the sum of its parts' log-probabilities.

    So the negative of the right answer's score is the sum of the heads' losses.
    The last `indicators` of a vector's features are sparse, as `Backbone.indicators` says.
    If they are kept `apart`, each head reads only its own equal share of the vector.
    """

    centre: Tensor
    scale: Tensor
    parts: Tensor
    prior: Tensor
    reach: Tensor | None

    def __init__(
        self, width: int, labels: Labels, indicators: int = 0, apart: bool = False
    ) -> None:
        super().__init__()
        self.sizes = [len(names) for names in labels.classes.values()]
        self.dense, self.lasso_factor = width - indicators, float(LASSO_FACTOR)
        outputs = sum(self.sizes)
        self.linear = nn.Linear(width, outputs, bias=False)
        # The paper's head has none, and needs none until `standardise_for` centres the vectors.
        self.bias = nn.Parameter(torch.zeros(outputs), requires_grad=False)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("parts", _parts(labels), persistent=False)
        self.register_buffer("prior", torch.zeros(outputs, width), persistent=False)
        shares = [torch.ones(size, width // len(self.sizes)) for size in self.sizes]
        self.register_buffer("reach", torch.block_diag(*shares) if apart else None, False)

    def standardise_for(self, vectors: Tensor) -> None:
        """Fit to a frozen backbone's vectors, whose large shared offset would slow learning."""
        dense, indicators = vectors.tensor_split([self.dense], 1)
        self.centre.copy_(vectors.mean(0))
        plenty = max(1, len(vectors) / FEW_ROWS) ** 0.5
        if self.dense:  # with more rows these find the details, and indicators add only noise
            self.scale[: self.dense] = standardising_scale(dense)
            self.lasso_factor = LASSO_FACTOR * plenty
        else:  # indicators alone must carry the rare words too, which more rows make safe
            self.lasso_factor = LASSO_FACTOR / plenty
        if indicators.numel():  # all alike, or the rarest would count most
            self.scale[self.dense :] = INDICATOR_SCALE / (float(indicators.max()) or 1)
        self.bias.requires_grad_(True)

    @torch.no_grad()
    def start_from(self, directions: Tensor) -> None:
        """Score each class by its direction among dense features, until training says otherwise."""
        self.prior[:, : self.dense] = (directions / self.scale)[:, : self.dense]
        self.linear.weight.copy_(self.prior)

    def penalty(self) -> Tensor:
        """Half the squared distance from the prior, as if the vectors had unit length.

        Indicators take a lasso instead, so that a class leans on its own few words, and not on all
        those that kept it company in training.
        """
        dense, sparse = (self.linear.weight - self.prior).tensor_split([self.dense], 1)
        lasso = self.lasso_factor * INDICATOR_SCALE * sparse.abs().sum()
        return dense.square().sum() * self.dense / 2 + lasso

    def effective(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias that standardised vectors meet."""
        weight = self.linear.weight if self.reach is None else self.linear.weight * self.reach
        # Adam moves all weights alike, so one bias keeps up only at the length of a whole vector.
        return weight, self.bias * self.linear.in_features**0.5

    def forward(self, vectors: Tensor) -> Tensor:
        weight, bias = self.effective()
        logits = F.linear((vectors - self.centre) * self.scale, weight) + bias
        if len(self.sizes) == 1:
            return logits.log_softmax(1)
        heads = torch.cat([head.log_softmax(1) for head in logits.split(self.sizes, 1)], 1)
        return heads[:, self.parts].sum(2)


def _parts(labels: Labels) -> Tensor:
    """`[answers, heads]`: where each answer's classes are among all the heads' outputs."""
    outputs = [(head, name) for head, names in enumerate(labels.classes.values()) for name in names]
    places = {output: place for place, output in enumerate(outputs)}
    answers = labels.answers.values()
    return torch.tensor([[places[part] for part in enumerate(answer)] for answer in answers])
