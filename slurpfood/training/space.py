"""How much disk space training takes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from torch import Tensor, nn

from slurpfood.features.cache import CachedFrontEnd
from slurpfood.features.sources import FrontEnd, Source
from slurpfood_prep.splits import Split

COPIES_IN_A_CHECKPOINT = 4  # the last and the best weights, and Adam's two averages
CHECKPOINTS_AT_ONCE = 3  # two whole, and one being written


def model_bytes(model: nn.Module) -> int:
    return _bytes(model.state_dict().values())


def checkpoint_bytes(model: nn.Module) -> int:
    return COPIES_IN_A_CHECKPOINT * _bytes(w for w in model.parameters() if w.requires_grad)


def keys_by_front_end(split: Split, sources: Mapping[str, Source]) -> dict[FrontEnd, list[str]]:
    """All that each front end will be asked for, once each."""
    wanted: dict[FrontEnd, list[str]] = defaultdict(list)
    for name, source in sources.items():
        for front_end in source.front_ends:
            wanted[front_end] += source.keys(split[name]).ravel().tolist()
    return {front_end: list(dict.fromkeys(keys)) for front_end, keys in wanted.items()}


def cache_growth(wanted: Mapping[FrontEnd, Iterable[str]]) -> dict[Path, float]:
    """The bytes that the cache will gain, by its folder. Those of text are too few to count."""
    caches = [front_end for front_end in wanted if isinstance(front_end, CachedFrontEnd)]
    lacking = sum(cache.bytes_lacking(wanted[cache]) for cache in caches)
    return {cache.store.folder: cache.store.growth(lacking) for cache in caches[:1]}


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)
