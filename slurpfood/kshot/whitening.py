"""Within-class whitening of steps, so that two speakers who say the same thing lie close."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import linalg

from slurpfood.runtime.steps import Pair, Whitening, normalised
from slurpfood.runtime.warping import best_paths

SHRINKAGE = 0.5  # of the mean variance, added in every direction, as the pairs are few
PARTNERS = 2
MOST_PAIRS = 400
LEAST_SPREAD = 1e-6


class TriangularWhitening(Whitening):
    """One whose projection is lower triangular, which halves the work."""

    def __call__(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        centred = np.concatenate(clips) - self.mean
        multiply = linalg.get_blas_funcs("trmm", [self.projection, centred])
        # Transposed, both are in the order that BLAS reads, so neither is copied.
        steps = multiply(1, self.projection.T, centred.T, trans_a=True, overwrite_b=True).T
        return np.split(normalised(steps), np.cumsum([len(clip) for clip in clips])[:-1])


def learn_whitening(
    clips: Sequence[np.ndarray],
    intents: np.ndarray,
    speakers: np.ndarray,
    copies: Sequence[Pair] = (),
) -> Whitening:
    """Standardise each feature, then whiten what differs between takes of one intent.

    DTW tells which steps of two speakers' takes are the same sound. Their differences are
    voice, accent and microphone, so the directions in which those are large are shrunk. So,
    with the same weight, are those between each clip and its changed copy in `copies`.
    """
    steps = np.concatenate(clips)
    mean, scale = steps.mean(axis=0), 1 / steps.std(axis=0).clip(min=LEAST_SPREAD)
    takes = [(clips[a], clips[b]) for a, b in _pairs(intents, speakers)]
    scatters = [_scatter(pairs, mean, scale) for pairs in (takes, copies) if pairs]
    if not scatters:
        return Whitening(mean, np.diag(scale))
    scatter = reduce(np.add, scatters)
    scatter[np.diag_indices_from(scatter)] += SHRINKAGE * scatter.diagonal().mean() + LEAST_SPREAD
    upper = linalg.cholesky(scatter.T, overwrite_a=True)
    inverse, _ = linalg.get_lapack_funcs("trtri", [upper])(upper, overwrite_c=True)
    return TriangularWhitening(mean, np.ascontiguousarray(inverse.T * scale))


def _scatter(pairs: Sequence[Pair], mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Of the differences between the standardised steps that DTW matches, with a trace of 1."""
    standard = [[normalised((clip - mean) * scale) for clip in pair] for pair in pairs]
    paths = best_paths([first @ second.T for first, second in standard])
    differences = np.concatenate(
        [
            first[in_first] - second[in_second]
            for (first, second), (in_first, in_second) in zip(standard, paths, strict=True)
        ]
    )
    scatter = differences.T @ differences
    return scatter / (scatter.trace() + LEAST_SPREAD)


def _pairs(intents: np.ndarray, speakers: np.ndarray) -> list[tuple[int, int]]:
    """Takes of one intent by two speakers: a few for each clip, up to a limit."""
    random = np.random.default_rng(0)
    alike = (intents[:, None] == intents) & (speakers[:, None] != speakers)
    pairs = random.permutation(np.argwhere(np.triu(alike)))
    return pairs[: min(PARTNERS * len(intents), MOST_PAIRS)].tolist()
