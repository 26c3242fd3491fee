"""Brings features of very different sizes to one scale."""

from torch import Tensor


def standardising_scale(rows: Tensor, least_spread: float = 0.01) -> Tensor:
    """One over each feature's spread, taken as at least `least_spread` of the mean spread."""
    spread = rows.std(0, correction=0)
    return 1 / spread.clamp(min=least_spread * float(spread.mean()) + 1e-8)
