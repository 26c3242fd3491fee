"""What a model can answer, and the classes of each of its heads."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import (
    SECOND,
    check_spelling,
    joined_labels,
    label_columns,
)

MOST_ANSWERS = 10_000  # every row of a test set gets a score for each


@dataclass(frozen=True)
class Labels:
    """The answers for a `target`, which names one column, or one for each head joined by `+`.

    Attributes
    ----------
    target : str
    answers : dict
        Each answer's name, and its class in each head.

    Examples
    --------
    >>> table = pd.DataFrame({"scenario": ["play", "alarm"], "action": ["game", "set"]})
    >>> Labels.of_split("scenario+action", {"train": table}).names
    ['alarm_game', 'alarm_set', 'play_game', 'play_set']
    """

    target: str
    answers: dict[str, list[str]]

    @classmethod
    def of_split(
        cls, target: str, split: Mapping[str, pd.DataFrame], allowed: Collection[str] | None = None
    ) -> Self:
        """Every combination of the classes in training, or those of them that are `allowed`.

        With several heads that includes combinations that training lacks: choosing among them
        is the point of predicting the parts apart. A test set has no say, as it would then narrow
        a control's choice to the right answers.
        """
        columns = str(target).split("+")
        if len(set(columns)) < len(columns):
            raise InputError(f"The target {target} names a column twice")
        for name, table in split.items():
            _check_columns(columns, table, f"{name}.csv")
        check_spelling({f"{name}.csv": table for name, table in split.items()}, columns)
        classes = [set(split["train"][column]) for column in columns]
        if allowed is not None:
            combinations = [parts for name in allowed for parts in _readings(str(name), classes)]
        elif (count := math.prod(map(len, classes))) <= MOST_ANSWERS:
            combinations = list(product(*classes))
        else:
            advice = " List those that can occur under `answers`." * (len(columns) > 1)
            raise InputError(
                f"train.csv gives {count:,} possible answers for {target}, "
                f"and a model takes {MOST_ANSWERS:,} at most.{advice}"
            )
        answers = {"_".join(parts): list(parts) for parts in combinations}
        if len(answers) < len(set(combinations)):
            raise InputError(f"Two combinations of {target} have the same name once joined by '_'")
        if len(answers) < 2 and allowed is not None:
            raise InputError(f"answers must list two or more values of {target}, joined by '_'")
        if len(answers) < 2:
            raise InputError(f"train.csv has only one {target}, so there is nothing to tell apart")
        return cls(target, dict(sorted(answers.items())))

    @property
    def names(self) -> list[str]:
        return list(self.answers)

    @property
    def classes(self) -> dict[str, list[str]]:
        """Each head's classes, by its column."""
        parts = zip(self.target.split("+"), zip(*self.answers.values(), strict=True), strict=True)
        return {column: sorted(set(classes)) for column, classes in parts}

    def of_rows(self, table: pd.DataFrame) -> list[str]:
        """The right answer for each row."""
        return joined_labels(table, self.target.split("+")).tolist()

    def balanced_weights(self, table: pd.DataFrame) -> np.ndarray:
        """Weights, of mean 1, under which each answer counts alike, as do the intents within it."""
        rows = pd.DataFrame({"answer": self.of_rows(table), "intent": table.get("intent", "")})
        intents = rows.groupby("answer")["intent"].transform("nunique")
        weights = 1 / (intents * rows.groupby(["answer", "intent"]).transform("size"))
        return (weights / weights.mean()).to_numpy(np.float32)

    def problems(self, split: Mapping[str, pd.DataFrame]) -> Iterator[str]:
        """A line for each label that training lacks, or that `answers` rules out."""
        for name, table in split.items():
            is_trained = pd.Series(True, index=table.index)
            for column in self.classes:
                is_known = table[column].isin(split["train"][column])
                is_trained &= is_known
                for label, rows in table[~is_known].groupby(column):
                    yield f"{name}.csv: the {column} {label!r} is not in train.csv {_such_as(rows)}"
            labels = pd.Series(self.of_rows(table), index=table.index)
            for label, rows in table[is_trained & ~labels.isin(self.names)].groupby(labels):
                yield f"{name}.csv: {label!r} is not among the answers {_such_as(rows)}"


def _readings(name: str, classes: Sequence[set[str]]) -> Iterator[tuple[str, ...]]:
    """The ways to read a name as one class of each head. A class may hold a `_` of its own."""
    first, *others = classes
    if not others and name in first:
        yield (name,)
    for place, character in enumerate(name if others else ""):
        if character == "_" and name[:place] in first:
            yield from ((name[:place], *rest) for rest in _readings(name[place + 1 :], others))


def _such_as(rows: pd.DataFrame) -> str:
    return f"({len(rows)} rows, such as {rows['ID'].iloc[0]})"


def _check_columns(columns: list[str], table: pd.DataFrame, name: str) -> None:
    labels = label_columns(table)
    for column in columns:
        if column not in labels:
            raise InputError(
                f"{name} has no labels in a column {column!r}. "
                f"Set --target to one of: {', '.join(labels)}."
            )
        if (table[column] == "").any():
            raise InputError(f"{name}: {table['ID'][table[column] == ''].iloc[0]} has no {column}")
        if column + SECOND in table and not table[column].equals(table[column + SECOND]):
            raise InputError(
                f"{name}: the two recordings of a pair differ in {column}, so it cannot be a target"
            )
