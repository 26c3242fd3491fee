"""Whichever pooling a YAML file names: how it is built, called, saved and rebuilt."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from slurpfood.encoders import architecture
from slurpfood.models.pooling import AttentivePooling, MeanPooling, SegmentedPooling
from slurpfood_prep.errors import InputError

# Saved models use these words too.
OURS: dict[str, type[nn.Module]] = {
    "mean": MeanPooling,
    "segmented": SegmentedPooling,
    "attentive": AttentivePooling,
}
TRIAL_FRAMES = 50


def pooling_of(hparams: Mapping[str, Any]) -> nn.Module:
    """The module that `pooling` is or names."""
    pooling, width = hparams["pooling"], hparams["backbone"].width
    if pooling == "segmented":
        pooling = SegmentedPooling(hparams["segment_frames"])
    elif isinstance(pooling, str):
        pooling = OURS[pooling]
    pooling = built_pooling(pooling, width, len(str(hparams["target"]).split("+")))
    pooled_width(pooling, width)
    describe(pooling)  # one that cannot be saved is refused before it is trained
    return pooling


def built_pooling(pooling: Any, width: int, label_heads: int = 1) -> nn.Module:
    """A module as it is, or one made from a class, with whichever of these two it takes."""
    if callable(pooling) and not isinstance(pooling, nn.Module):
        values = {"width": width, "label_heads": label_heads} | getattr(pooling, "keywords", {})
        try:
            pooling = _built(pooling, values)
        except TypeError as error:
            raise InputError(f"pooling must be an nn.Module, or a class of one: {error}") from error
    if not isinstance(pooling, nn.Module):
        raise InputError(f"pooling must be an nn.Module, not a {type(pooling).__name__}")
    return pooling


def pool(pooling: nn.Module, frames: Tensor, lengths: Tensor) -> Tensor:
    """`[clips, width]`. A user's module gets each clip alone, so padding cannot sway it."""
    if type(pooling) in OURS.values():
        return pooling(frames, lengths)
    counts = lengths.to(frames.device, non_blocking=True).split(1)
    clips = zip(frames.float(), lengths.tolist(), counts, strict=True)
    return torch.cat([pooling(clip[None, :n], count) for clip, n, count in clips]).squeeze(1)


def keeps_heads_apart(pooling: nn.Module, width: int, heads: int) -> bool:
    """Whether its vectors, of this `width`, hold an equal share for each of several heads."""
    shares = getattr(pooling, "label_heads", 1)
    if shares not in (1, heads) or width % shares:
        raise InputError(f"pooling has {shares} label_heads, and must share out among {heads}")
    return shares > 1


def is_fixed(pooling: nn.Module) -> bool:
    """Whether it surely pools a clip the same way all through training."""
    return type(pooling) in (MeanPooling, SegmentedPooling)


@torch.no_grad()
def pooled_width(pooling: nn.Module, width: int) -> int:
    """Found by trying it, which also gives any lazy layers their shapes."""
    frames = torch.arange(2.0 * TRIAL_FRAMES * width).sin().view(2, TRIAL_FRAMES, width)
    wanted = f"pooling must turn frames {[*frames.shape]} and their lengths into [2, width]"
    try:
        vectors = pool(pooling.eval(), frames, torch.tensor([TRIAL_FRAMES] * 2))
    except (TypeError, RuntimeError, IndexError) as error:
        raise InputError(f"{wanted}, but {type(pooling).__name__} fails: {error}") from error
    if vectors.ndim != 2 or len(vectors) != 2:
        raise InputError(f"{wanted}, but {type(pooling).__name__} gives {[*vectors.shape]}")
    return vectors.shape[1]


def describe(pooling: nn.Module) -> dict[str, Any]:
    for method, kind in OURS.items():
        if type(pooling) is kind:
            names = inspect.signature(kind).parameters.keys() & vars(pooling).keys()
            return {"method": method, **{name: getattr(pooling, name) for name in sorted(names)}}
    return {"method": "own", "architecture": architecture.describe(pooling)}


def rebuild(description: Mapping[str, Any]) -> nn.Module:
    if description["method"] == "own":
        return architecture.rebuild(description["architecture"])
    return _built(OURS[description["method"]], description)


def _built(kind: Any, values: Mapping[str, Any]) -> Any:
    taken = inspect.signature(kind).parameters
    return kind(**{name: values[name] for name in values if name in taken})
