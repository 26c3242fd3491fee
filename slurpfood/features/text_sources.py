"""Features for the meaning encoder: from audio, from transcripts, or from ready hypotheses.

Hypotheses and sentence vectors are cached apart, so that a clip is transcribed only once.
"""

import hashlib
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from torch import Tensor

from slurpfood.encoders.meaning.backbone import MeaningBackbone, meanings
from slurpfood.encoders.meaning.sentences import SentenceEncoder, as_spoken
from slurpfood.encoders.meaning.text import to_bytes
from slurpfood.encoders.meaning.transcriber import Hypotheses
from slurpfood.features.cache import AudioPath, CachedFrontEnd, View
from slurpfood.features.sources import Source, audio_sources
from slurpfood_prep.digest import content_digest
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members
from slurpfood_prep.splits import Split
from slurpfood_prep.tables import read_table


def meaning_sources(
    split: Split,
    backbone: MeaningBackbone,
    hparams: Mapping[str, Any],
    from_transcripts: bool,
    hypotheses_file: str | None,
) -> dict[str, Source]:
    """A test set's transcripts are never read. Nor are any with `augment`, which needs sound."""
    cache = hparams["cache_folder"], hparams["cache_limit_gb"]
    readers = [CachedSentences(reader, *cache) for reader in backbone.readers]
    if hypotheses_file is None:
        sources = audio_sources(split, backbone, hparams, partial(Listening, readers))
    elif hparams["augment"]:
        raise InputError("augment changes the audio, which is not heard with a hypotheses_file")
    else:
        table = LookingUp(readers, Path(hypotheses_file).expanduser(), split)
        sources = dict.fromkeys(split, Source("hypotheses", [table]))
    if from_transcripts and not (hparams["augment"] or hparams["wav_augment"]):
        written = Source("transcripts", [Reading(readers)])
        sources |= {name: written for name in ("train", "dev") if _is_transcribed(split[name])}
    return sources


def _is_transcribed(rows: pd.DataFrame) -> bool:
    if "transcript" not in rows:
        return False
    return (members(rows, "transcript") != "").sum() == len(members(rows, "wav"))


class CachedSentences(CachedFrontEnd):
    """The cache, with a text where a file's path would be."""

    backbone: SentenceEncoder
    noun = "sentences"

    def _key(self, path: AudioPath) -> str:
        return f"{self.group}/{_digest(path)}"

    def _hear(self, path: AudioPath) -> tuple[str, Tensor]:
        return self._key(path), to_bytes(str(path))


class Reading:
    """A front end whose keys are transcripts. Subclasses get their words elsewhere."""

    def __init__(self, readers: Sequence[CachedSentences], *also_deciding: object) -> None:
        self.readers = readers
        self.identity = _digest([*(reader.identity for reader in readers), *also_deciding])

    def hypotheses(self, keys: Sequence[str]) -> list[Hypotheses]:
        return [[(transcript, 0.0)] for transcript in keys]

    def problems(self, keys: Sequence[str], only_check: bool) -> list[str]:
        return []

    def __call__(self, keys: Sequence[str]) -> list[Tensor]:
        return meanings(self.hypotheses(keys), self.readers)

    def try_to_fill(self, keys: Sequence[str], only_check: bool = False) -> list[str]:
        problems = self.problems(keys, only_check)
        if not (problems or only_check):
            texts = sorted({as_spoken(text) for own in self.hypotheses(keys) for text, _ in own})
            for reader in self.readers:  # by length, as only equal lengths share a batch
                reader.fill(sorted(texts, key=lambda text: len(reader.backbone.tokens(text))))
        return problems


class Listening(Reading):
    """Keys are audio files, which the recogniser transcribes."""

    def __init__(
        self,
        readers: Sequence[CachedSentences],
        backbone: MeaningBackbone,
        cache_folder: str,
        limit_gb: float | None,
        view: View | None,
    ) -> None:
        self.transcribed = CachedFrontEnd(backbone.transcriber, cache_folder, limit_gb, view)
        self.best = backbone.best
        super().__init__(readers, self.transcribed.identity)

    def hypotheses(self, keys: Sequence[str]) -> list[Hypotheses]:
        return [self.best(found) for found in self.transcribed(keys)]

    def problems(self, keys: Sequence[str], only_check: bool) -> list[str]:
        return self.transcribed.try_to_fill(keys, only_check)


class LookingUp(Reading):
    """Keys are audio files, which need not exist: a table of `file` and `asr_text` has their words.

    `file` is the end of a recording's path. Several rows for one file are equally likely.
    """

    def __init__(self, readers: Sequence[CachedSentences], path: Path, split: Split) -> None:
        rows: dict[tuple[str, ...], Hypotheses] = {}
        table = read_table(path, required=["file", "asr_text"])
        for file, text in zip(table["file"], table["asr_text"], strict=True):
            rows.setdefault(_parts(file.strip()), []).append((text, 0.0))
        recordings = {wav for subset in split.values() for wav in members(subset, "wav")}
        self.names = {wav: _longest_ending(wav, rows) for wav in recordings}
        self.path, self.rows, self.owners = path, rows, Counter(self.names.values())
        super().__init__(readers, content_digest(path))

    def hypotheses(self, keys: Sequence[str]) -> list[Hypotheses]:
        return [self.rows[self.names[wav]] for wav in keys]

    def problems(self, keys: Sequence[str], only_check: bool) -> list[str]:
        problems = []
        for wav in keys:
            if not (name := self.names[wav]):
                problems.append(f"{self.path}: has no row for {wav}")
            elif self.owners[name] > 1:
                problems.append(f"{self.path}: {name[-1]} fits {wav} and others; add its folder")
        return problems


def _longest_ending(path: str, listed: Container[tuple[str, ...]]) -> tuple[str, ...]:
    parts = _parts(path)
    return next((parts[start:] for start in range(len(parts)) if parts[start:] in listed), ())


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(path.replace("\\", "/")).parts


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:32]
