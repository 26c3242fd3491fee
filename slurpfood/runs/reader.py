"""Finished runs, as their result files describe them."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slurpfood.runs import sweep_record
from slurpfood.runs.folder import DEBUG_FOLDER, DRAWS, FORMAT, MANIFEST, PREDICTIONS, RESULTS
from slurpfood.runs.identity import FINGERPRINT, OF_ENTITIES, Fingerprint
from slurpfood.runs.predictions import PREDICTED_ENTITIES, read_predictions
from slurpfood_prep.digest import digest, file_digest
from slurpfood_prep.entities import ENTITIES
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_stored, require_folder
from slurpfood_prep.manifest import AUDIO_COLUMNS, SECOND, read_manifest
from slurpfood_prep.tables import read_table

TARGETS = ("scenario", "intent", "action", "object", "location")  # the usual one first
DRAW_COLUMNS = ["speakers", "shots", "repeat", "correct", "n"]


@dataclass
class Answers:
    """One run's predictions on one test set."""

    manifest: pd.DataFrame  # by ID
    predictions: pd.DataFrame  # by ID; `predictions.py` describes the columns
    test_set: str  # equal only for the same recordings with the same labels
    lengths: str  # a digest of the recordings' durations, if they are known
    audio: str  # a digest of the recordings' content, if the run heard them itself
    noise: dict[str, Any]  # for a noisy copy: the test that it was `added_to`, and what it was

    @property
    def entities(self) -> str:
        """A digest of the true entities, if the run was scored on them."""
        table = self.predictions
        return _digest(table[ENTITIES]) if PREDICTED_ENTITIES in table else ""


@dataclass(frozen=True)
class Subset:
    """A run's training or dev set."""

    digest: str = ""  # of all its rows, and of its recordings if the run has that
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # a hash of each
    intents: frozenset[str] = frozenset()

    def overlap(self, other: "Subset") -> float:
        shared = len(np.intersect1d(self.rows, other.rows))
        return shared / max(len(self.rows) + len(other.rows) - shared, 1)


@dataclass
class Run:
    folder: Path
    results: dict[str, Any]
    sweep: sweep_record.SweepRecord | None
    fingerprint: Fingerprint
    system: str = ""  # given by `name_systems`
    tests: dict[str, Answers] = field(default_factory=dict)
    train: Subset = Subset()
    dev: Subset = Subset()
    draws: pd.DataFrame | None = None  # k-shot: right answers by cell, draw and test speaker
    k_shot_test_set: str = ""

    @property
    def test_sets(self) -> frozenset[str]:
        return frozenset([one.test_set for one in self.tests.values()] or [self.k_shot_test_set])

    @property
    def settings(self) -> dict[str, Any]:
        return self.results.get("settings", {})

    @property
    def seed(self) -> int | None:
        return self.settings.get("seed")

    @property
    def split(self) -> dict[str, Any]:
        return self.results.get("split", {})

    @property
    def target(self) -> str | None:
        return self.results.get("target") or self.settings.get("target")

    def input_of(self, subset: str) -> str:
        """Its audio, its transcripts, or a recogniser's ready hypotheses."""
        return self.results.get("inputs", {}).get(subset, "audio")

    def heard(self, subset: str) -> bool:
        """Whether the subset's audio was the input, and not some text."""
        return self.input_of(subset) == "audio"

    def digest_of(self, subset: str) -> str:
        """The fingerprint's digest of a subset's rows and recordings, if there is one."""
        return self.fingerprint.subsets.get(subset, "")


def read_runs(root: Path) -> tuple[list[Run], list[str]]:
    """Every usable run under `root`, and one line for each that is left out."""
    require_folder(root)
    reader, runs, left_out = _Reader(), [], []
    for folder in sorted(set(_run_folders(root))):
        if not (folder / RESULTS).is_file():
            left_out.append(f"{folder}: has not finished")
            continue
        try:
            runs.append(reader.read(folder))
        except (InputError, OSError) as error:
            left_out.append(str(error))
    for mark in (attrgetter("lengths"), attrgetter("audio"), attrgetter("entities")):
        _tell_copies_apart([answers for run in runs for answers in run.tests.values()], mark)
    k_shot_runs = [run for run in runs if run.draws is not None]
    for namesakes in grouped(k_shot_runs, attrgetter("k_shot_test_set")):
        if len({run.digest_of("test") for run in namesakes} - {""}) > 1:
            for run in namesakes:
                run.k_shot_test_set += run.digest_of("test")
    return runs, left_out


def read_results(folder: Path) -> dict[str, Any]:
    return read_stored(folder / RESULTS, FORMAT)


def intents_of(manifest: pd.DataFrame) -> pd.Series:
    """Each row's intent, or both intents of a pair."""
    if "intent" + SECOND in manifest:
        return manifest["intent"] + " + " + manifest["intent" + SECOND]
    return manifest["intent"]


def audio_of(row: pd.Series) -> tuple[str, ...]:
    return tuple(row[column] for column in AUDIO_COLUMNS if column in row)


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items with equal keys, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _run_folders(root: Path) -> Iterator[Path]:
    """The folders of finished runs, and of those that were started. Links are followed."""
    visited = set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(set(subfolders) - {DEBUG_FOLDER})
        if RESULTS in files or FINGERPRINT in files:
            yield folder
        for file in sorted(files):
            if file.endswith(sweep_record.SUFFIX):  # its run may have failed with no folder
                yield folder / file.removesuffix(sweep_record.SUFFIX)


class _Reader:
    """Reads runs, parsing each manifest once however many of them hold a copy."""

    def __init__(self) -> None:
        self._parsed: dict[tuple[Callable, str], Any] = {}

    def read(self, folder: Path) -> Run:
        record = sweep_record.SweepRecord.read(folder.resolve())
        run = Run(folder, read_results(folder), record, Fingerprint.read(folder))
        if "cells" in run.results:
            _add_draws(run)
            return run
        if not run.results.get("tests"):
            raise InputError(f"{folder / RESULTS}: holds no test scores")
        run.tests = {name: self._answers(run, name) for name in run.results["tests"]}
        run.train, run.dev = self._subset(run, "train"), self._subset(run, "dev")
        return run

    def _subset(self, run: Run, subset: str) -> Subset:
        path = run.folder / MANIFEST.format(subset)
        rows = self._once(_read_subset, path) if path.is_file() else Subset()
        entities = run.digest_of(OF_ENTITIES.format(subset))
        return replace(rows, digest=rows.digest + run.digest_of(subset) + entities)

    def _answers(self, run: Run, test: str) -> Answers:
        folder = run.folder
        noise = run.results["tests"][test].get("noise", {})
        listed = MANIFEST.format(noise.get("added_to", test))
        manifest = self._once(_read_test_manifest, folder / listed)
        path = folder / PREDICTIONS.format(test)
        predictions = read_predictions(path).set_index("ID").sort_index()
        if not predictions.index.equals(manifest.index):
            raise InputError(f"{path}: does not hold each row of {listed} once")
        test_set = _digest([*manifest.index.tolist(), *predictions["label"].tolist()])
        test_set += f"{noise['digest']} {noise['snr_db']}" if noise else ""
        seconds = manifest["duration"].to_numpy()
        lengths = _digest(map(str, seconds.round(2).tolist())) if (seconds > 0).all() else ""
        audio = run.digest_of(test) if run.heard(test) else ""
        return Answers(manifest, predictions, test_set, lengths, audio, noise)

    def _once(self, parse: Callable[[Path], Any], path: Path) -> Any:
        key = parse, file_digest(path)
        if key not in self._parsed:
            self._parsed[key] = parse(path)
        return self._parsed[key]


def _read_test_manifest(path: Path) -> pd.DataFrame:
    return (
        read_manifest(path, of_a_run=True)
        .set_index("ID", drop=False)
        .rename_axis(None)
        .sort_index()
    )


def _read_subset(path: Path) -> Subset:
    table = read_table(path, ["ID"])
    intents = frozenset(intents_of(table).unique() if "intent" in table else ())
    # Recordings may move, and entities count only in the fingerprint of a run that learns them.
    content = table[table.columns.difference(["duration", *AUDIO_COLUMNS, ENTITIES])]
    rows = np.sort(pd.util.hash_pandas_object(content, index=False).to_numpy())
    return Subset(digest(rows.tobytes()), rows, intents)


def _tell_copies_apart(all_answers: list[Answers], mark: Callable[[Answers], str]) -> None:
    """A noisy or trimmed copy of a corpus has the same names and labels, but is another test set.

    A run that lacks the mark goes with the only version there is, or else with the same files.
    """
    for namesakes in grouped(all_answers, lambda answers: answers.test_set):
        marked = list(filter(mark, namesakes))
        if len(set(map(mark, marked))) > 1:
            mark_of_files = {_digest(one.manifest["wav"]): mark(one) for one in marked}
            for one in namesakes:
                one.test_set += mark(one) or mark_of_files.get(_digest(one.manifest["wav"]), "")


def _add_draws(run: Run) -> None:
    path = run.folder / DRAWS
    draws = read_table(path, [*DRAW_COLUMNS, "test_speaker"])
    try:
        run.draws = draws.astype(dict.fromkeys(DRAW_COLUMNS, int))
    except ValueError as error:
        raise InputError(f"{path}: a count is not a whole number ({error})") from error
    corpus = run.results["corpus"]
    clips = sorted(set(draws["test_speaker"] + " " + draws["n"]))
    run.k_shot_test_set = _digest([corpus["name"], *corpus["intents"], *clips])
    run.train = Subset(_digest(corpus["train_speakers"]) + run.digest_of("train"))
    run.dev = Subset(run.digest_of("dev"))


def _digest(texts: Iterable[str]) -> str:
    return digest("\0".join(texts))
