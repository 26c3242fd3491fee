"""Whether a clip is like those that a model was trained on, or none of its labels.

A softmax is often surest of what it has never heard, so the measure is a Mahalanobis distance from
the pooled vector to the nearest label's mean (Lee and others, 2018).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from slurpfood.models.scaling import standardising_scale

MOST_AXES = 256
SHRINKAGE = 0.1  # of the mean variance, added in every direction, as the rows may be few
LEAST_SPREAD = 0.5  # of the features' mean spread, or a rare feature would outweigh the rest
TINY = 1e-8

RIGHT_ANSWERS_KEPT = 0.98  # by each of two limits
ROUNDING = 1.005  # a clip's vector differs a little between devices and precisions
# A new room or voice takes a clip past dev's own distances, and another language much further.
MARGIN = 1.45  # times dev's median distance
# A mean of many frames lies near any other, so a distance is scaled by a power of their number.
LENGTH_POWER = 0.2
# A recogniser writes foreign speech as plausible words of its own, but knows that it is foreign.
LEAST_IN_LANGUAGE = 0.25  # unless dev's accents need less
# An encoder's lower layers hear a room as they do a language, so there the margin is measured.
KEPT_BESIDE_DISTANT = 0.97  # of dev's right answers
DISTANT_KEPT = 0.9  # of dev's clips in simulated rooms
CUES = 2


class Judged(NamedTuple):
    """All that `Rejection` looks at in a batch of clips."""

    vectors: Tensor  # [clips, width]
    cues: Tensor  # [clips, CUES]: how many frames were pooled, and `Backbone.in_language`


class Gaussians(NamedTuple):
    """One for each label, with a shared covariance that is kept as its largest axes."""

    scale: Tensor  # [width]
    means: Tensor  # [labels, width], scaled
    axes: Tensor  # [width, axes], orthonormal
    shrinking: Tensor  # [axes]: the share of a difference along each that whitening takes away

    @classmethod
    def fit(cls, vectors: Tensor, targets: Tensor) -> Self:
        scale = standardising_scale(vectors, LEAST_SPREAD)
        scaled = vectors * scale
        _, labels, counts = targets.unique(return_inverse=True, return_counts=True)
        sums = scaled.new_zeros(len(counts), len(scale)).index_add_(0, labels, scaled)
        means = sums / counts[:, None]
        residuals = scaled - means[labels]
        axes = _principal_axes(residuals)
        floor = SHRINKAGE * residuals.square().mean() + TINY
        variances = (residuals @ axes).square().mean(0)
        return cls(scale, means, axes, 1 - (floor / (variances + floor)).sqrt())

    def distances(self, vectors: Tensor) -> Tensor:
        """From each vector to the nearest mean."""
        centre = self.means.mean(0)  # a large shared offset would cost `cdist` its precision
        points, means = vectors * self.scale - centre, self.means - centre
        return torch.cdist(self._whitened(points), self._whitened(means)).amin(1)

    def relative_distances(self, vectors: Tensor) -> Tensor:
        """As a share of the plain distance from the centre: near 1 in a direction that is new."""
        plain = (vectors * self.scale - self.means.mean(0)).norm(dim=1)
        return self.distances(vectors) / (plain + TINY)

    def _whitened(self, points: Tensor) -> Tensor:
        return points - (points @ self.axes * self.shrinking) @ self.axes.T


@dataclass(frozen=True)
class Rejection:
    """Accepts a pooled vector within `threshold` of a label.

    Attributes
    ----------
    relative_threshold : float or None
        A second limit, for sentence vectors: they all have one length, so none lies far away.
    needs_speech : bool
        Whether a clip must also hold speech. Not so for a model of whistles, say.
    least_in_language : float
        How likely a clip must be to be in the language of a backbone that can tell.
    """

    gaussians: Gaussians
    threshold: float
    relative_threshold: float | None = None
    needs_speech: bool = True
    least_in_language: float = 0

    @classmethod
    def fit(
        cls,
        train_vectors: Tensor,
        train_targets: Tensor,
        dev: Judged,
        dev_targets: Tensor,
        dev_log_probabilities: Tensor,
        indicators: int = 0,
        distant_dev: Judged | None = None,
    ) -> Self:
        """Learn the labels' places from training, and from dev how far a right answer can lie.

        Vectors that end in `indicators` are of text. Those are left out, if there is anything
        else, as they would make a short sentence near and a long one far. With `distant_dev`,
        the training vectors must include distant ones too.
        """
        width = train_vectors.shape[1] - indicators or indicators
        gaussians = Gaussians.fit(train_vectors[:, :width].float().cpu(), train_targets.cpu())
        vectors = dev.vectors[:, :width].float().cpu()
        is_right = dev_log_probabilities.argmax(1).cpu() == dev_targets.cpu()
        right = is_right if is_right.any() else ~is_right
        distances = _scaled_distances(gaussians, dev)
        if distant_dev:
            distant = _limit(_scaled_distances(gaussians, distant_dev), DISTANT_KEPT)
            threshold = max(_limit(distances[right], KEPT_BESIDE_DISTANT), distant)
        else:
            threshold = max(_limit(distances[right]), MARGIN * float(distances.median()))
        relative = _limit(gaussians.relative_distances(vectors[right])) if indicators else None
        least_in_language = min(LEAST_IN_LANGUAGE, 1 / _limit(1 / dev.cues[right, 1]))
        return cls(gaussians, threshold, relative, least_in_language=least_in_language)

    def accepts(self, clips: Judged) -> Tensor:
        """A bool for each clip of `IntentModel.outputs`."""
        vectors = clips.vectors[:, : len(self.gaussians.scale)].float().cpu()
        distances, in_language = _scaled_distances(self.gaussians, clips), clips.cues[:, 1]
        is_near = (distances <= self.threshold) & (in_language >= self.least_in_language)
        if self.relative_threshold is None:
            return is_near
        return is_near & (self.gaussians.relative_distances(vectors) <= self.relative_threshold)

    def settings(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "relative_threshold": self.relative_threshold,
            "needs_speech": self.needs_speech,
            "least_in_language": self.least_in_language,
        }


def _scaled_distances(gaussians: Gaussians, clips: Judged) -> Tensor:
    vectors = clips.vectors[:, : len(gaussians.scale)].float().cpu()
    return gaussians.distances(vectors) * clips.cues[:, 0] ** LENGTH_POWER


def _limit(distances: Tensor, kept: float = RIGHT_ANSWERS_KEPT) -> float:
    return ROUNDING * float(distances.quantile(kept, interpolation="higher"))


def _principal_axes(rows: Tensor) -> Tensor:
    """From the smaller of the rows' two products, as vectors can be thousands wide."""
    if len(rows) >= rows.shape[1]:
        return torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -MOST_AXES:]
    mixes = torch.linalg.eigh(rows @ rows.T).eigenvectors[:, -MOST_AXES:]
    return torch.linalg.qr(rows.T @ mixes.flip(1)).Q
