"""A test set's table of predictions, and its scores.

The table has a row for each of the manifest's, with `ID, label, prediction, confidence`. The
prediction is a forced choice. These columns are there where they apply:

- `accepted`: whether the model would give that answer, and not refuse;
- `known`: whether the label is one of the model's;
- `label_<head>` and `prediction_<head>`, for each of several heads;
- `entities` and `predicted_entities`, in the manifest's notation;
- any text that an encoder keeps of each row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slurpfood import statistics
from slurpfood.runs.slu_f1 import row_values
from slurpfood.statistics import NO_ANSWER
from slurpfood_prep.entities import ENTITIES, UNANNOTATED
from slurpfood_prep.tables import numbers, read_table

COLUMNS = ["ID", "label", "prediction", "confidence"]
FLAGS = ("accepted", "known")
PREDICTED_ENTITIES = "predicted_entities"


@dataclass(frozen=True)
class Scored:
    """What a model made of the rows of one set that could be heard, in the order of `ids`."""

    ids: Sequence[str] | pd.Series
    log_probabilities: ArrayLike  # [rows, labels], on the CPU
    accepted: ArrayLike | None = None  # [rows] of bool
    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by the column's name
    entities: Sequence[str] | None = None

    def table(self, manifest: pd.DataFrame, labels: ArrayLike, names: ArrayLike) -> pd.DataFrame:
        """Predictions for the manifest's rows, given their `labels` and the model's own `names`."""
        scores = np.asarray(self.log_probabilities, float)
        answers = {
            "prediction": np.asarray(names, object)[scores.argmax(1)],
            "confidence": (1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)).round(6),
            **({} if self.accepted is None else {"accepted": np.asarray(self.accepted, bool)}),
            **{name: list(cells) for name, cells in self.texts.items()},
        }
        table = pd.DataFrame({"ID": list(manifest["ID"]), "label": np.asarray(labels, object)})
        if self.entities is not None:
            table[ENTITIES], answers[PREDICTED_ENTITIES] = list(manifest[ENTITIES]), self.entities
        for name, cells in answers.items():
            unheard = {"confidence": np.nan, "accepted": False}.get(name, NO_ANSWER)
            column = pd.Series(cells, list(self.ids))
            table[name] = column.reindex(table["ID"], fill_value=unheard).to_numpy()
        return table


def with_heads(
    table: pd.DataFrame, heads: Sequence[str], parts: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """Add each head's columns, if there are several. `parts` has each answer's class in each."""
    columns = {
        f"{side}_{head}": [parts[name][place] if name in parts else "" for name in table[side]]
        for place, head in enumerate(heads if len(heads) > 1 else [])
        for side in ("label", "prediction")
    }
    return table.assign(**columns)


def heads_of(table: pd.DataFrame) -> list[str]:
    heads = [name.removeprefix("label_") for name in table if name.startswith("label_")]
    return [head for head in heads if f"prediction_{head}" in table]


def is_right(table: pd.DataFrame, head: str = "") -> np.ndarray:
    """Which rows have the right answer, or the right class in one `head`."""
    suffix = f"_{head}" if head else ""
    label, prediction = (table[side + suffix].to_numpy(object) for side in ("label", "prediction"))
    return (label == prediction) & (label != NO_ANSWER)


def is_known(table: pd.DataFrame) -> np.ndarray:
    return table["known"].to_numpy(bool) if "known" in table else np.ones(len(table), bool)


def is_annotated(table: pd.DataFrame) -> np.ndarray:
    """Which rows count in SLU-F1: none, unless the table has predicted entities."""
    if PREDICTED_ENTITIES not in table:
        return np.zeros(len(table), bool)
    return table[ENTITIES].to_numpy(object) != UNANNOTATED


def slu_f1_values(table: pd.DataFrame) -> np.ndarray:
    """One for each row that `is_annotated`. Their mean is the SLU-F1."""
    rows = table[is_annotated(table)]
    return row_values(rows[ENTITIES], rows[PREDICTED_ENTITIES])


def scores_of(manifest: pd.DataFrame, table: pd.DataFrame) -> dict[str, Any]:
    """A test's entry in `results.json`. Labels that the model lacks count as false accepts only."""
    known = is_known(table)
    rows, answers, others = manifest[known], table[known], table[~known]
    scores = statistics.score(rows, answers["label"], answers["prediction"])
    right = is_right(answers)
    scores["calibration_error"] = statistics.calibration_error(right, answers["confidence"])
    if "accepted" in table:
        scores["right_and_accepted"] = _share(rows, right & answers["accepted"].to_numpy())
        if len(others):
            scores["false_accepts"] = _share(manifest[~known], others["accepted"].to_numpy())
    if (counts := is_annotated(answers)).any():
        sentences = statistics.sentences_of(rows[counts])
        f1, low, high = statistics.f1_interval(slu_f1_values(answers), sentences)
        scores["slu_f1"] = {"value": f1, "ci95": [low, high], "n": len(sentences)}
    if heads := heads_of(table):
        scores["heads"] = {
            head: statistics.score(rows, answers[f"label_{head}"], answers[f"prediction_{head}"])
            for head in heads
        }
    return scores


def read_predictions(path: Path) -> pd.DataFrame:
    table = read_table(path, COLUMNS)
    flags = {name: table[name].str.casefold() == "true" for name in FLAGS if name in table}
    return table.assign(confidence=numbers(table["confidence"]), **flags)


def _share(manifest: pd.DataFrame, holds: np.ndarray) -> dict[str, Any]:
    share, low, high = statistics.accuracy_interval(holds, statistics.sentences_of(manifest))
    return {"share": share, "ci95": [low, high], "n": len(holds)}
