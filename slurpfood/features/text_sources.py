"""Features for the meaning encoder: from audio, from transcripts, or from ready hypotheses.

Hypotheses and sentence vectors are cached apart, so that a clip is transcribed only once.
"""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

import pandas as pd
from torch import Tensor

from slurpfood.encoders.meaning.backbone import MeaningBackbone, features_of
from slurpfood.encoders.meaning.tagger import TaggerBackbone
from slurpfood.encoders.meaning.transcriber import Hypothesis, NBest, from_cache_entry
from slurpfood.features.cache import CachedFrontEnd, key_of
from slurpfood.features.sentence_cache import CachedSentenceEncoder
from slurpfood.features.sources import Source, audio_sources
from slurpfood_prep.digest import content_digest
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members
from slurpfood_prep.splits import Split
from slurpfood_prep.tables import read_table
from slurpfood_prep.text import as_spoken


def meaning_sources(
    split: Split,
    backbone: MeaningBackbone,
    hparams: Mapping[str, Any],
    from_transcripts: bool,
    hypotheses_file: str | None,
) -> dict[str, Source]:
    """A test set's transcripts are never read. Nor are any with `augment`, which needs sound."""
    cache = hparams["cache_folder"], hparams["cache_limit_gb"]
    encoders = [CachedSentenceEncoder(encoder, *cache) for encoder in backbone.readers]
    front_end = partial(TextFrontEnd, encoders, backbone.indicators)
    if hypotheses_file is None:
        sources = audio_sources(
            split, backbone, hparams, lambda *given: front_end(CachedRecogniser(*given))
        )
    elif hparams["augment"]:
        raise InputError("augment changes the audio, which is not heard with a hypotheses_file")
    else:
        table = HypothesisTable(Path(hypotheses_file).expanduser(), split)
        sources = dict.fromkeys(split, Source("hypotheses", [front_end(table)]))
    if from_transcripts and not (hparams["augment"] or hparams["wav_augment"]):
        written = Source("transcripts", [front_end(Transcripts())])
        sources |= {name: written for name in ("train", "dev") if _is_transcribed(split[name])}
    return sources


def _is_transcribed(rows: pd.DataFrame) -> bool:
    if "transcript" not in rows:
        return False
    return (members(rows, "transcript") != "").sum() == len(members(rows, "wav"))


class HypothesisSource(Protocol):
    """An n-best list for each key, in the manner of a `FrontEnd`."""

    identity: str

    def __call__(self, keys: Sequence[str], /) -> list[NBest]: ...

    def try_to_fill(self, keys: Sequence[str], only_check: bool, /) -> list[str]: ...


class TextFrontEnd:
    """From keys to their hypotheses, and from those to the meaning encoder's features."""

    def __init__(
        self,
        encoders: Sequence[CachedSentenceEncoder],
        ngram_buckets: int,
        n_bests: HypothesisSource,
    ) -> None:
        self.encoders, self.ngram_buckets, self.n_bests = encoders, ngram_buckets, n_bests
        self.identity = key_of([own.identity for own in encoders], n_bests.identity, ngram_buckets)

    def __call__(self, keys: Sequence[str]) -> list[Tensor]:
        return features_of(self.n_bests(keys), self.encoders, self.ngram_buckets)

    def try_to_fill(self, keys: Sequence[str], only_check: bool = False) -> list[str]:
        problems = self.n_bests.try_to_fill(keys, only_check)
        if self.encoders and not (problems or only_check):
            texts = {as_spoken(one.text) for n_best in self.n_bests(keys) for one in n_best}
            for encoder in self.encoders:
                encoder.fill(texts)
        return problems

    def texts(self, key: str) -> dict[str, str]:
        return {"hypothesis": self.n_bests([key])[0][0].text}


class Transcripts:
    """Keys are transcripts, and each is its own only hypothesis."""

    identity = "transcripts"

    def __call__(self, keys: Sequence[str]) -> list[NBest]:
        return [[Hypothesis(transcript)] for transcript in keys]

    def try_to_fill(self, keys: Sequence[str], only_check: bool) -> list[str]:
        return []


class CachedRecogniser:
    """Keys are audio files, which are transcribed once. `options` are those of `CachedFrontEnd`."""

    def __init__(self, backbone: MeaningBackbone | TaggerBackbone, *options: Any) -> None:
        self.cache = CachedFrontEnd(backbone.transcriber, *options)
        self.identity, self.hypotheses = self.cache.identity, backbone.hypotheses

    def __call__(self, keys: Sequence[str]) -> list[NBest]:
        return [from_cache_entry(entry)[: self.hypotheses] for entry in self.cache(keys)]

    def try_to_fill(self, keys: Sequence[str], only_check: bool) -> list[str]:
        return self.cache.try_to_fill(keys, only_check)


class HypothesisTable:
    """Keys are audio files, which need not exist: a table of `file` and `asr_text` has their words.

    `file` is the end of a recording's path. Several rows for one file are equally likely.
    """

    def __init__(self, path: Path, split: Split) -> None:
        rows: dict[tuple[str, ...], NBest] = {}
        table = read_table(path, required=["file", "asr_text"])
        for file, text in zip(table["file"], table["asr_text"], strict=True):
            rows.setdefault(_parts(file.strip()), []).append(Hypothesis(text))
        recordings = {wav for subset in split.values() for wav in members(subset, "wav")}
        self.names = {wav: _longest_ending(wav, rows) for wav in recordings}
        self.path, self.rows, self.owners = path, rows, Counter(self.names.values())
        self.identity = content_digest(path)

    def __call__(self, keys: Sequence[str]) -> list[NBest]:
        return [self.rows[self.names[wav]] for wav in keys]

    def lacking(self) -> list[str]:
        return sorted(wav for wav, name in self.names.items() if not name)

    def hear_nothing_in(self, wavs: Sequence[str]) -> None:
        for wav in wavs:
            self.names[wav] = _parts(wav)
            self.rows[_parts(wav)] = [Hypothesis("")]

    def try_to_fill(self, keys: Sequence[str], only_check: bool) -> list[str]:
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
