"""Predictions that were made elsewhere: scored like a run's, and kept as one for the report."""

import logging
import re
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood.evaluation import labelled
from slurpfood.evaluation.answer_files import read_answers
from slurpfood.runs.folder import MANIFEST, PREDICTIONS, RESULTS
from slurpfood.runs.predictions import (
    COLUMNS,
    PREDICTED_ENTITIES,
    read_predictions,
    scores_of,
    with_heads,
)
from slurpfood.runs.reader import TARGETS, read_results
from slurpfood.runs.writer import writing_tests
from slurpfood.statistics import NO_ANSWER
from slurpfood_prep.entities import ENTITIES, check_entities, has_entities
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import (
    SECOND,
    joined_labels,
    label_columns,
    with_durations,
    write_manifest,
)
from slurpfood_prep.split_folder import read_description
from slurpfood_prep.splits import AS_TEXT

logger = logging.getLogger(__name__)

NOT_LABELS = ("transcript", "sentence_id")  # unless they are named as the target


class ExternalPredictions:
    """A CSV, SLURP's lines of JSON or the output of `predict`, beside the labelled recordings.

    Without a `target`, it is scored against the label column that its predictions name.
    """

    def __init__(self, path: Path, data: Path, target: str | None = None) -> None:
        self._data, self._manifest = data, labelled.read_labelled(data)
        given = read_answers(path, self._manifest)
        self._is_by_sentence = len(given) < len(self._manifest)
        self._manifest = self._manifest.loc[given.index]
        self._split = {} if data.is_dir() else read_description(data.parent)
        self.target = target or self._target_named_by(given["prediction"], path)
        labels = labelled.labels_of(self._manifest, self.target, data)
        predictions = _spelt_as(labels, given["prediction"])
        strange = predictions[~predictions.isin(labels) & (predictions != NO_ANSWER)]
        if len(strange):
            shown = ", ".join(map(repr, strange.value_counts().index[:5]))
            logger.info(
                "%d predictions are no %s of this test set, and count as wrong: %s",
                *(len(strange), self.target, shown),
            )
        table = (
            self._manifest[["ID"]].assign(label=labels).join(given.assign(prediction=predictions))
        )
        table = self._with_true_entities(table)
        heads = self._manifest[labelled.target_columns(self.target)]
        self._table = with_heads(table, list(heads), _parts(set(predictions), heads))
        self.score: dict[str, Any] = scores_of(self._manifest, self._table)

    def add_to(self, report_folder: Path, system: str, seed: int) -> None:
        """Write a run folder under `report_folder`."""
        data = self._data.resolve()
        experiment = self._split.get("name") or (data if data.is_dir() else data.parent).name
        test = stem if (stem := data.stem.lower()).startswith("test") else "test"
        test += AS_TEXT * self._is_by_sentence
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
        results |= {"system": system, "experiment": experiment, "split": self._split}
        results |= {"target": self.target, "settings": {"seed": seed}}
        with writing_tests(folder, tables | {test: self._table}, results):
            logger.info("Adding %s", folder)

    def _with_true_entities(self, table: pd.DataFrame) -> pd.DataFrame:
        """Predicted entities are kept only if the manifest has true ones to judge them by."""
        if PREDICTED_ENTITIES not in table or not has_entities(self._manifest):
            return table.drop(columns=PREDICTED_ENTITIES, errors="ignore")
        check_entities({str(self._data): self._manifest})
        return table.assign(**{ENTITIES: self._manifest[ENTITIES]})

    def _target_named_by(self, predictions: pd.Series, path: Path) -> str:
        """The column, or the split's atoms joined, that holds the most of the predictions."""
        rows, atoms = self._manifest, self._split.get("atoms", [])
        usual = [name for name in (*TARGETS, *atoms) if name in rows]
        usual += ["+".join(atoms)] * (len(atoms) > 1 and set(atoms) <= set(rows))
        others = [
            name
            for name in label_columns(rows)
            if name not in NOT_LABELS and not name.endswith(SECOND)
        ]
        labels = {name: joined_labels(rows, name.split("+")) for name in usual + others}
        answers = predictions[predictions != NO_ANSWER]
        matches = {name: _spelt_as(own, answers).isin(own).sum() for name, own in labels.items()}
        if not any(matches.values()):
            raise InputError(
                f"{path}: no prediction is one of the manifest's labels (the first is "
                f"{predictions.iloc[0]!r}). If they join columns, name those, as in --target a+b."
            )
        best, *rivals = (name for name in matches if matches[name] == max(matches.values()))
        if best not in usual and any(not labels[name].equals(labels[best]) for name in rivals):
            either = " or ".join([best, *rivals])
            raise InputError(f"{path}: its predictions could be of {either}. Set --target to one.")
        return best


def _cells(table: pd.DataFrame) -> str:
    return table.filter([*COLUMNS, PREDICTED_ENTITIES]).to_csv(index=False)


def _spelt_as(labels: pd.Series, predictions: pd.Series) -> pd.Series:
    return predictions.map(labelled.respellings(set(predictions), set(labels)))


def _parts(answers: set[str], heads: pd.DataFrame) -> dict[str, list[str]]:
    """Each answer's and each label's class in every head. A class may hold a `_` of its own."""
    known = ["|".join(map(re.escape, sorted(set(heads[name]), reverse=True))) for name in heads]
    read: dict[str, list[str]] = {}
    # A class that the test lacks may be any text. Readings with the fewest of those come first.
    for choices in sorted(product(*([own, ".+?"] for own in known)), key=lambda c: c.count(".+?")):
        pattern = re.compile("_".join(f"({choice})" for choice in choices))
        for name in answers - read.keys():
            if found := pattern.fullmatch(name):
                read[name] = list(found.groups())
    return read | {"_".join(parts): parts for parts in heads.to_numpy().tolist()}
