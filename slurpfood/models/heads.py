"""A linear head for each part of the label."""

import torch
from torch import Tensor, nn

from slurpfood.models.labels import Labels


class Heads(nn.Module):
    """Scores each answer as the sum of its parts' log-probabilities.

    So the negative of the right answer's score is the sum of the heads' losses.
    """

    centre: Tensor
    scale: Tensor
    parts: Tensor
    prior: Tensor

    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__()
        self.sizes = [len(names) for names in labels.classes.values()]
        outputs = sum(self.sizes)
        self.linear = nn.Linear(width, outputs, bias=False)
        # The paper's head has none, and needs none until `standardise_for` centres the vectors.
        self.bias = nn.Parameter(torch.zeros(outputs), requires_grad=False)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("parts", _parts(labels), persistent=False)
        self.register_buffer("prior", torch.zeros(outputs, width), persistent=False)

    def standardise_for(self, vectors: Tensor) -> None:
        """Fit to a frozen backbone's vectors, whose large shared offset would slow learning."""
        spread = vectors.std(0, correction=0)
        self.centre.copy_(vectors.mean(0))
        self.scale.copy_(1 / spread.clamp(min=0.01 * float(spread.mean()) + 1e-8))
        self.bias.requires_grad_(True)

    @torch.no_grad()
    def start_from(self, directions: Tensor) -> None:
        """Score each class by its direction among the vectors, until training says otherwise."""
        self.linear.weight.copy_(self.prior.copy_(directions / self.scale))

    def penalty(self) -> Tensor:
        """Half the squared distance from the prior, as if the vectors had unit length."""
        return (self.linear.weight - self.prior).square().sum() * self.linear.in_features / 2

    def forward(self, vectors: Tensor) -> Tensor:
        # Adam moves all weights alike, so one bias keeps up only at the length of a whole vector.
        bias = self.bias * self.linear.in_features**0.5
        logits = self.linear((vectors - self.centre) * self.scale) + bias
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
