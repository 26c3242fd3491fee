"""Predictions from another toolkit: scored like ours, and kept as a run for the report."""

import logging
import math
import re
import unicodedata
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood.runs.folder import MANIFEST, PREDICTIONS, RESULTS
from slurpfood.runs.predictions import COLUMNS, read_predictions, scores_of
from slurpfood.runs.reader import TARGETS, read_results
from slurpfood.runs.writer import writing_tests
from slurpfood.statistics import NO_ANSWER
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import read_manifest, tidy_text, with_durations, write_manifest
from slurpfood_prep.split_folder import read_description
from slurpfood_prep.tables import BLANKS, column_key, numbers, read_table

logger = logging.getLogger(__name__)


class ExternalPredictions:
    """A CSV of `ID, prediction`, and perhaps `confidence`, matched to a test manifest.

    It is scored against the label column that its predictions name.
    """

    def __init__(self, path: Path, manifest_path: Path) -> None:
        self._manifest_path, self._manifest = manifest_path, read_manifest(manifest_path)
        given = _in_manifest_order(path, self._manifest["ID"])
        self._split = read_description(manifest_path.parent)
        candidates = _labels_by_target(self._manifest, self._split.get("atoms", []))
        self.target = _target_named_by(given["prediction"], candidates, path)
        labels = candidates[self.target]
        predictions = _spelt_as(set(labels), given["prediction"])
        self._table = pd.DataFrame(
            {"ID": given["ID"], "label": labels, "prediction": predictions}
        ).assign(confidence=_confidences(given, path))
        strange = predictions[~predictions.isin(labels)]
        if len(strange):
            shown = ", ".join(map(repr, strange.value_counts().index[:5]))
            logger.info(
                "%d predictions are no %s of this test set, and count as wrong: %s",
                *(len(strange), self.target, shown),
            )
        self.score: dict[str, Any] = scores_of(self._manifest, self._table)

    def add_to(self, report_folder: Path, system: str, seed: int) -> None:
        """Write a run folder under `report_folder`."""
        split = self._split
        experiment = split.get("name") or self._manifest_path.resolve().parent.name
        stem = self._manifest_path.stem.lower()
        test = stem if stem.startswith("test") else "test"
        names = [system, f"{experiment}_{self.target}", f"seed_{seed}"]
        folder = report_folder.joinpath("outside", *(re.sub(r"\W", "_", name) for name in names))

        results = read_results(folder) if (folder / RESULTS).exists() else {"tests": {}}
        tables = {t: read_predictions(folder / PREDICTIONS.format(t)) for t in results["tests"]}
        changed = test in tables and _cells(tables[test]) != _cells(self._table)
        if changed or results.get("system", system) != system:
            raise InputError(
                f"{folder} holds other predictions. Give another --system or --seed, or delete it."
            )
        # Measured as in our runs, since lengths tell test sets apart.
        write_manifest(with_durations(self._manifest)[0], folder / MANIFEST.format(test))
        results["tests"][test] = self.score
        results |= {"system": system, "experiment": experiment, "split": split}
        results["settings"] = {"seed": seed}
        with writing_tests(folder, tables | {test: self._table}, results):
            logger.info("Adding %s", folder)


def _cells(table: pd.DataFrame) -> str:
    return table[COLUMNS].to_csv(index=False)


def _in_manifest_order(path: Path, wanted: pd.Series) -> pd.DataFrame:
    given = read_table(path, ["ID", "prediction"]).rename(columns=column_key)
    given = given.map(tidy_text)
    names = given["id"]
    refuse(f"{path} has several predictions for", names[names.duplicated()].tolist())
    missing = wanted[~wanted.isin(names)].tolist()
    if len(missing) == len(wanted):
        raise InputError(f"{path} has none of the manifest's IDs, which look like {missing[0]!r}")
    refuse(f"{path} has no row for {len(missing)} of the manifest's {len(wanted)} IDs", missing)
    refuse(f"{path} has IDs that the manifest lacks", names[~names.isin(wanted)].tolist())
    return given.set_index("id").loc[wanted].reset_index(names="ID")


def _confidences(given: pd.DataFrame, path: Path) -> pd.Series | float:
    if "confidence" not in given:
        return math.nan
    cells = given["confidence"]
    values, blank = numbers(cells), cells.str.lower().isin(BLANKS)
    wrong = (given["ID"] + ": " + cells)[~values.between(0, 1) & ~blank]
    refuse(f"{path}: a confidence must be from 0 to 1, or left out", wrong.tolist())
    return values


def _labels_by_target(manifest: pd.DataFrame, atoms: list[str]) -> dict[str, pd.Series]:
    """The usual label columns, the split's atoms, and those joined as a model's heads join them."""
    labels = {name: manifest[name] for name in (*TARGETS, *atoms) if name in manifest}
    if len(atoms) > 1 and set(atoms) <= labels.keys():
        labels["+".join(atoms)] = manifest[atoms[0]].str.cat(manifest[atoms[1:]], sep="_")
    return labels


def _target_named_by(predictions: pd.Series, candidates: dict[str, pd.Series], path: Path) -> str:
    answers = predictions[predictions != NO_ANSWER]
    matches = {
        target: _spelt_as(set(labels), answers).isin(labels).sum()
        for target, labels in candidates.items()
    }
    if not any(matches.values()):
        raise InputError(
            f"{path}: no prediction is one of the manifest's labels "
            f"(the first is {predictions.iloc[0]!r})"
        )
    return max(matches, key=matches.__getitem__)


def _spelt_as(labels: set[str], predictions: pd.Series) -> pd.Series:
    """Predictions with the labels' own letter case and punctuation.

    >>> _spelt_as({"alarm_set"}, pd.Series(["Alarm set.", "alarm"])).tolist()
    ['alarm_set', 'alarm']
    """

    def folded(text: str) -> str:
        characters = unicodedata.normalize("NFKC", text).casefold()
        return "".join(c for c in characters if unicodedata.category(c)[0] not in "PZC")

    spelling = {folded(label): label for label in sorted(labels)}
    others = set(predictions) - labels - {NO_ANSWER}
    respelt = {cell: spelling.get(folded(cell), cell) for cell in others}
    return predictions.map(lambda cell: respelt.get(cell, cell))
