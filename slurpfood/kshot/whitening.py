"""Within-class whitening of frames, so that two speakers who say the same thing lie close."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slurpfood.kshot.warping import best_path, dot_products

SHRINKAGE = 0.5  # of the mean variance, added in every direction, as the pairs are few
PARTNERS = 2
MOST_PAIRS = 400
LEAST_SPREAD = 1e-6

Pair = tuple[Tensor, Tensor]


class Whitening(NamedTuple):
    """Centres frames, applies a linear map, and sets their length to 1."""

    mean: Tensor
    projection: Tensor

    @classmethod
    def learn(
        cls,
        clips: Sequence[Tensor],
        intents: np.ndarray,
        speakers: np.ndarray,
        copies: Sequence[Pair] = (),
    ) -> Self:
        """Standardise each feature, then whiten what differs between takes of one intent.

        DTW tells which frames of two speakers' takes are the same sound. Their differences are
        voice, accent and microphone, so the directions in which those are large are shrunk. So,
        with the same weight, are those between each clip and its changed copy in `copies`.
        """
        frames = torch.cat(list(clips))
        mean = frames.mean(dim=0)
        scale = 1 / (frames - mean).square_().mean(dim=0).sqrt().clamp(min=LEAST_SPREAD)
        takes = [(clips[a], clips[b]) for a, b in _pairs(intents, speakers)]
        differences = [_differences(pairs, mean, scale) for pairs in (takes, copies) if pairs]
        if not differences:
            return cls(mean, scale.diag())
        by_feature = torch.cat(differences).T.contiguous()
        scatter = dot_products(by_feature, by_feature)
        scatter.diagonal().add_(SHRINKAGE * scatter.diagonal().mean() + LEAST_SPREAD)
        root = torch.linalg.cholesky(scatter)
        return cls(
            mean, torch.linalg.solve_triangular(root, scale.diag(), upper=False).contiguous()
        )

    def __call__(self, clips: Sequence[Tensor]) -> list[Tensor]:
        frames = dot_products(torch.cat(list(clips)).sub_(self.mean), self.projection)
        return list(F.normalize(frames).split([len(clip) for clip in clips]))


def _differences(pairs: Sequence[Pair], mean: Tensor, scale: Tensor) -> Tensor:
    """Between the standardised frames that DTW matches, scaled so that their squares add to 1."""
    steps = []
    for pair in pairs:
        first, second = (F.normalize((clip - mean) * scale).numpy() for clip in pair)
        in_first, in_second = best_path(np.inner(first, second))
        steps.append(first[in_first] - second[in_second])
    differences = torch.from_numpy(np.concatenate(steps))
    return differences.div_(differences.norm() + LEAST_SPREAD)


def _pairs(intents: np.ndarray, speakers: np.ndarray) -> list[tuple[int, int]]:
    """Takes of one intent by two speakers: a few for each clip, up to a limit."""
    random = np.random.default_rng(0)
    alike = (intents[:, None] == intents) & (speakers[:, None] != speakers)
    pairs = random.permutation(np.argwhere(np.triu(alike)))
    return pairs[: min(PARTNERS * len(intents), MOST_PAIRS)].tolist()
