"""The one leak check: recordings that two subsets share, whatever their names and formats."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members
from slurpfood_prep.stretches import Stretch, overlap

LEARNT_FROM = ("train", "dev")  # two tests may well share their recordings
ROUNDING = 2 / 2**15  # how far saving in 16 bits can move a sample
GLIMPSE_SECONDS = 0.03
WINDOW_SECONDS = 30
ENVELOPE_POINTS = 64
ASSUMED_RATE = 16_000  # of a file that cannot be opened


class _Place(NamedTuple):
    """Where a recording lies in its file, in seconds. In an unreadable file, `end` may be inf."""

    file: str
    start: float
    end: float


def find_leaks(split: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The recordings of dev that are in train, and those of a test that are in either.

    Twins have the same samples, or are overlapping stretches of files that do. A file that cannot
    be read is known by its path alone.

    Returns
    -------
    pandas.DataFrame
        A line for each `recording` in a `row` of the subset `second`, with a `twin` in `first`.
    """
    recordings = {name: members(table, "wav") for name, table in split.items()}
    places = {name: {one: _place(one) for one in own.unique()} for name, own in recordings.items()}
    spans = _spans(places)
    leaks = []
    for first, second in compared_subsets(split):
        twins = dict(_overlapping(spans[first], spans[second]))
        leaked = recordings[second][recordings[second].isin(twins)]
        leaks += [(first, second, row, one, twins[one]) for row, one in leaked.items()]
    return pd.DataFrame(leaks, columns=["first", "second", "row", "recording", "twin"])


def leak_problems(leaks: pd.DataFrame) -> list[str]:
    """A line for each pair of subsets in `find_leaks`'s table."""
    problems = []
    for (first, second), found in leaks.groupby(["first", "second"], sort=False):
        recording, twin = found[["recording", "twin"]].iloc[0]
        problems.append(
            f"{second}.csv: {found['recording'].nunique()} recordings are in {first}.csv too, "
            f"such as {recording}" + (f", which repeats {twin}" if twin != recording else "")
        )
    return problems


def compared_subsets(split: Mapping[str, object]) -> list[tuple[str, str]]:
    """The pairs of subsets that should share nothing.

    >>> compared_subsets(dict.fromkeys(["test", "train", "test_2"]))
    [('train', 'test'), ('train', 'test_2')]
    """
    names = [name for name in LEARNT_FROM if name in split]
    names += [name for name in split if name not in LEARNT_FROM]
    return [pair for pair in combinations(names, 2) if pair[0] in LEARNT_FROM]


def _place(recording: str) -> _Place:
    from slurpfood_prep.headers import extent  # its decoders are slow to import

    stretch = Stretch.of(recording)
    try:
        start, stop, rate = extent(stretch)
    except InputError:
        start, given = stretch.in_samples(ASSUMED_RATE)
        end = math.inf if given is None else given / ASSUMED_RATE
        return _Place(os.path.realpath(stretch.file), start / ASSUMED_RATE, end)
    return _Place(stretch.file, start / rate, stop / rate)


_Spans = dict[_Place, dict[tuple[float, float], list[str]]]


def _spans(places: dict[str, dict[str, _Place]]) -> dict[str, _Spans]:
    """For each subset, the sounds that it draws on, and its recordings by their span in each.

    A stretch is a part of its file's sound, and also a sound of its own, which may have been
    saved as a file.
    """
    uses = []
    for subset, own in places.items():
        for recording, place in own.items():
            uses.append((subset, recording, place, (0.0, place.end - place.start)))
            if Stretch.of(recording).unit:
                uses.append((subset, recording, _place(place.file), (place.start, place.end)))
    users = defaultdict(set)
    for subset, _, sound, _ in uses:
        users[sound].add(subset)
    original = {copy: same[0] for same in _same_sounds(users) for copy in same}
    spans: dict[str, _Spans] = {subset: {} for subset in places}
    for subset, recording, sound, span in uses:
        by_span = spans[subset].setdefault(original.get(sound, sound), {})
        by_span.setdefault(span, []).append(recording)
    return spans


def _overlapping(first: _Spans, second: _Spans) -> Iterator[tuple[str, str]]:
    """Recordings of `second`, each with one of `first` that shares enough of a sound with it."""
    for sound in filter(first.__contains__, second):
        known = sorted(first[sound])
        starts, ends = np.array(known).T
        reached = np.maximum.accumulate(ends)
        for (start, end), recordings in second[sound].items():
            for near in range(reached.searchsorted(start, "right"), starts.searchsorted(end)):
                if overlap((start, end), known[near]):
                    yield from ((one, first[sound][known[near]][0]) for one in recordings)
                    break


def _same_sounds(users: Mapping[_Place, set[str]]) -> Iterator[list[_Place]]:
    """Groups with the same samples that several subsets use.

    Their length tells most recordings apart, and a checksum in the header or a glimpse of their
    middle nearly all the rest, so little more than true copies is decoded whole.
    """

    def is_shared(group: list[_Place]) -> bool:
        return len(group) > 1 and len(set().union(*(users[sound] for sound in group))) > 1

    by_length = defaultdict(list)
    for sound in users:
        by_length[round(sound.end - sound.start, 6)].append(sound)
    by_length.pop(math.inf, None)
    for seconds, equally_long in by_length.items():
        groups = list(filter(is_shared, _by_checksum(equally_long)))
        for window in _windows(seconds):
            groups = [part for group in groups for part in _alike(group, window) if is_shared(part)]
            if not groups:
                break
        yield from groups


def _by_checksum(sounds: list[_Place]) -> list[list[_Place]]:
    """Parted by FLAC's own checksum, if all are whole files with one that can be compared."""
    from slurpfood_prep.headers import tracks_of

    groups = defaultdict(list)
    for sound in sounds:
        try:
            track = tracks_of(sound.file)[0]
        except InputError:
            return [sounds]
        if not (checksum := track.part.samples_checksum) or sound[1:] != (0, track.seconds):
            return [sounds]
        groups[checksum].append(sound)
    return list(groups.values()) if len({shape for shape, _ in groups}) == 1 else [sounds]


def _windows(seconds: float) -> Iterator[tuple[float, float]]:
    yield max(0, seconds - GLIMPSE_SECONDS) / 2, min(seconds, (seconds + GLIMPSE_SECONDS) / 2)
    count = math.ceil(seconds / WINDOW_SECONDS)
    yield from ((seconds * n / count, seconds * (n + 1) / count) for n in range(count))


def _alike(sounds: list[_Place], window: tuple[float, float]) -> list[list[_Place]]:
    """Cut a group wherever, sorted by one point of their envelopes, neighbours differ."""
    envelopes = {sound: _envelope(sound, *window) for sound in sounds}
    readable = {sound: envelope for sound, envelope in envelopes.items() if envelope is not None}
    labels = np.zeros(len(readable), int)
    for values in np.array(list(readable.values())).T:
        order = np.lexsort((values, labels))
        cuts = (np.diff(labels[order]) > 0) | (np.diff(values[order]) > ROUNDING)
        labels[order] = np.concatenate([[0], cuts.cumsum()])
        if cuts.all():
            break
    groups = defaultdict(list)
    for label, sound in zip(labels.tolist(), readable, strict=True):
        groups[label].append(sound)
    return list(groups.values())


def _envelope(sound: _Place, start: float, end: float) -> np.ndarray | None:
    """The first, lowest and highest sample in each of some equal parts of a window."""
    from slurpfood_prep.decoding import read_samples

    try:
        pieces = read_samples(Stretch(sound.file, "t", sound.start + start, sound.start + end))
    except InputError:
        return None
    mono = np.concatenate([_loudest(piece.channels) for piece in pieces])
    parts = np.arange(ENVELOPE_POINTS) * len(mono) // ENVELOPE_POINTS
    lowest, highest = np.minimum.reduceat(mono, parts), np.maximum.reduceat(mono, parts)
    return np.concatenate([mono[parts], lowest, highest])


def _loudest(channels: np.ndarray) -> np.ndarray:
    """A mean could cancel to silence, and all silences are alike."""
    return np.nan_to_num(np.abs(channels).max(axis=0))
