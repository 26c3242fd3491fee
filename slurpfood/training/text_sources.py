"""Features for the meaning encoder: from audio, from transcripts, or from ready hypotheses.

Hypotheses and sentence vectors are cached apart, so that a clip is transcribed only once.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from torch import Tensor

from slurpfood.cache import AudioPath, CachedFrontEnd, View, content_digest
from slurpfood.encoders.meaning import MeaningBackbone, meanings
from slurpfood.encoders.sentences import SentenceEncoder, as_spoken
from slurpfood.encoders.text import to_bytes
from slurpfood.encoders.transcriber import Hypotheses
from slurpfood.training.sources import TRAINING_SUBSETS, Source, audio_sources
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
        sources = audio_sources(split, backbone, hparams, lambda *args: Listening(readers, *args))
    elif hparams["augment"]:
        raise InputError("augment changes the audio, which is not heard with a hypotheses_file")
    else:
        ready = Source("hypotheses", [LookingUp(readers, Path(hypotheses_file), split)])
        sources = dict.fromkeys(split, ready)
    for name in TRAINING_SUBSETS if from_transcripts and not hparams["augment"] else ():
        rows = split[name]
        needed = {column.replace("wav", "transcript") for column in {"wav", "wav_2"} & {*rows}}
        if needed <= {*rows} and (members(rows, "transcript") != "").all():
            sources[name] = Source("transcripts", [Reading(readers)])
    return sources


class CachedSentences(CachedFrontEnd):
    """The cache, with a text where a file's path would be."""

    backbone: SentenceEncoder

    def _entry(self, path: AudioPath) -> str:
        return f"{self.folder}/{_digest(path)}.npy"

    def _hear(self, path: AudioPath) -> tuple[str, Tensor]:
        return self._entry(path), to_bytes(str(path))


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
        limit_gb: float,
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
        self.path = path.expanduser()
        self.rows: dict[tuple[str, ...], Hypotheses] = defaultdict(list)
        table = read_table(self.path, required=["file", "asr_text"])
        for file, text in zip(table["file"], table["asr_text"], strict=True):
            self.rows[_parts(file.strip())].append((text, 0.0))
        self.owners: dict[tuple[str, ...] | None, set[str]] = defaultdict(set)
        for recording in {wav for rows in split.values() for wav in members(rows, "wav")}:
            self.owners[self._listed_as(recording)].add(recording)
        super().__init__(readers, content_digest(self.path))

    def hypotheses(self, keys: Sequence[str]) -> list[Hypotheses]:
        return [self.rows[self._listed_as(recording) or ()] for recording in keys]

    def problems(self, keys: Sequence[str], only_check: bool) -> list[str]:
        problems = []
        for recording in keys:
            if (name := self._listed_as(recording)) is None:
                problems.append(f"{self.path}: has no row for {recording}")
            elif len(self.owners[name]) > 1:
                problems.append(
                    f"{self.path}: {'/'.join(name)} fits {recording} and others; add its folder"
                )
        return problems

    def _listed_as(self, recording: str) -> tuple[str, ...] | None:
        parts = _parts(recording)
        endings = (parts[start:] for start in range(len(parts)))
        return next((ending for ending in endings if ending in self.rows), None)


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(path.replace("\\", "/")).parts


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:32]
