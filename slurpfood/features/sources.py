"""Where each subset's features come from. Here, from its audio, in rooms if it is augmented."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from torch import Tensor

from slurpfood.audio import Transform
from slurpfood.audio.augment import distant_copies
from slurpfood.audio.speech import SpeechOnly
from slurpfood.encoders.base import Backbone
from slurpfood.features.cache import CachedFrontEnd
from slurpfood_prep.manifest import SECOND, has_pairs
from slurpfood_prep.splits import Split


class FrontEnd(Protocol):
    """Features by key, such as a file's path, in the manner of `CachedFrontEnd`."""

    identity: str

    def __call__(self, keys: Sequence[str], /) -> list[Tensor]: ...

    def try_to_fill(self, keys: Sequence[str], only_check: bool = False, /) -> list[str]: ...


@runtime_checkable
class Annotating(Protocol):
    """A front end with text to keep beside each prediction, by the name of its column."""

    def texts(self, key: str, /) -> Mapping[str, str]: ...


class Source(NamedTuple):
    """`kind` is audio, transcripts or hypotheses. A row meets the `front_ends` in turn.

    Of audio, `transforms` holds what is done to the samples before each front end.
    """

    kind: str
    front_ends: Sequence[FrontEnd]
    transforms: Sequence[Transform | None] = ()

    @property
    def is_written(self) -> bool:
        """Whether it reads what the manifest says of each row, in place of a recording."""
        return self.kind == "transcripts"

    def keys(self, table: pd.DataFrame) -> np.ndarray:
        """`[rows, 1]`, or `[rows, 2]` for pairs."""
        column = "transcript" if self.is_written else "wav"
        return table[[column, column + SECOND] if has_pairs(table) else [column]].to_numpy()


def audio_sources(
    split: Split,
    backbone: Backbone,
    hparams: Mapping[str, Any],
    cached: Callable[..., FrontEnd] = CachedFrontEnd,
) -> dict[str, Source]:
    """Only the speech is heard. With `augment`, train and dev are also heard in rooms."""
    transforms: list[Transform | None] = [None]
    if hparams["augment"]:
        options = ("augment_copies", "snr_db", "rooms_folder", "noise_folder")
        transforms += distant_copies(*(hparams[key] for key in options))
    if hparams["speech_only"] and not backbone.ignores_pauses:
        transforms = [SpeechOnly(transform) for transform in transforms]
    cache = hparams["cache_folder"], hparams["cache_limit_gb"]
    front_ends = [cached(backbone, *cache, transform) for transform in transforms]
    turns = {name: {"train": len(transforms), "dev": 2}.get(name, 1) for name in split}
    return {name: Source("audio", front_ends[:n], transforms[:n]) for name, n in turns.items()}


def needs_audio(hparams: Mapping[str, Any]) -> bool:
    """False if transcripts, or a table of a recogniser's output, stand in for the recordings."""
    return not (hparams.get("hypotheses_file") or hparams.get("text_only"))
