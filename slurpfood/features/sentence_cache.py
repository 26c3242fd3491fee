"""A sentence encoder's vectors in the front ends' cache, keyed by the text."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from slurpfood.console import progress_bar
from slurpfood.encoders.meaning.sentences import SentenceEncoder
from slurpfood.encoders.precision import exact_inference
from slurpfood.features.cache import cache_group, key_of
from slurpfood.features.store import FeatureStore
from slurpfood_prep.digest import digest
from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)

SENTENCES_AT_ONCE = 32


class CachedSentenceEncoder:
    """From texts to their vectors, computing each only once."""

    def __init__(
        self, encoder: SentenceEncoder, cache_folder: str | Path, limit_gb: float | None = None
    ) -> None:
        self.encoder = encoder
        self.store = FeatureStore(Path(cache_folder).expanduser() / "features", limit_gb)
        self.identity = key_of(encoder.identity(), None)
        self.group = cache_group(self.identity, encoder, type(self))

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """`[texts, width]`, on the CPU."""
        found = {text: self.store.read(self._key(text)) for text in texts}
        for text, computed in self._encode([text for text in found if found[text] is None]):
            found[text] = computed
            with suppress(InputError):  # a read-only cache with a damaged entry still serves
                self.store.write(self._key(text), computed)
        return torch.cat([vector for text in texts if (vector := found[text]) is not None])

    def fill(self, texts: Iterable[str]) -> None:
        """Compute what is not cached yet."""
        missing = [text for text in sorted(set(texts)) if not self.store.renew(self._key(text))]
        if not missing:
            return
        logger.info("Encoding %d sentences, once, into %s", len(missing), self.store.folder)
        missing.sort(key=lambda text: len(self.encoder.tokens(text)))  # equal lengths share a batch
        encoded = self._encode(missing)
        for text, vector in progress_bar(encoded, total=len(missing), desc="Encoding", unit="text"):
            self.store.write(self._key(text), vector)

    def _encode(self, texts: Sequence[str]) -> Iterable[tuple[str, Tensor]]:
        for start in range(0, len(texts), SENTENCES_AT_ONCE):
            chunk = texts[start : start + SENTENCES_AT_ONCE]
            with exact_inference(self.encoder.device):
                vectors = self.encoder.encode(chunk).cpu()
            yield from zip(chunk, vectors.split(1), strict=True)

    def _key(self, text: str) -> str:
        return f"{self.group}/{digest(text, 32)}"
