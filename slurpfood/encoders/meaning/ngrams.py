"""Character n-grams, which keep the details that a sentence's vector blurs, and survive typos."""

import zlib
from collections.abc import Sequence

import torch
from torch import Tensor

LENGTHS = (3, 4, 5)
# Small, so that the sentence vectors still decide the distance between two clips.
PRESENT = 1 / 32


def ngram_indicators(texts: Sequence[str], buckets: int) -> Tensor:
    """`[texts, buckets]`: `PRESENT` where one of a text's n-grams is hashed, and zero elsewhere.

    Examples
    --------
    >>> int(ngram_indicators(["tea"], 4096).count_nonzero())  # " te", "tea", ..., " tea "
    6
    """
    indicators = torch.zeros(len(texts), buckets)
    for row, text in zip(indicators.numpy(), texts if buckets else (), strict=False):
        row[[zlib.crc32(ngram.encode()) % buckets for ngram in _ngrams(f" {text} ")]] = PRESENT
    return indicators


def _ngrams(text: str) -> list[str]:
    return [text[start : start + n] for n in LENGTHS for start in range(len(text) - n + 1)]
