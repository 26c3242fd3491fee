"""Entities, the values in a command, as a manifest's `entities` column marks them.

A cell is in SLURP's notation: the whole sentence, as `wake me at [time : five]`, or just its
entities. It is empty for a sentence that has none, and `?` for one that nobody has annotated.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.spelling import two_spellings
from slurpfood_prep.text import letters_key

ENTITIES = "entities"
UNANNOTATED = "?"
MARK = re.compile(r"\[\s*(\w[^\[\]:]*?)\s*:\s*([^\[\]]*?)\s*\]")
NO_BRACKETS = str.maketrans("[]", "()")


class Entity(NamedTuple):
    """A slot's type, and the words that fill it."""

    type: str
    filler: str

    def __str__(self) -> str:
        return f"[{self.type} : {self.filler.translate(NO_BRACKETS)}]"


def entities_in(cell: str) -> list[Entity]:
    """
    >>> entities_in("wake me at [time : 5:30] or [time:six]")
    [Entity(type='time', filler='5:30'), Entity(type='time', filler='six')]
    """
    return [Entity(*found) for found in MARK.findall(cell)]


def as_cell(entities: Iterable[Entity]) -> str:
    return " ".join(map(str, entities))


def from_json(given: Any) -> list[Entity]:
    """From SLURP's list of `type` and `filler`, or from an answer's `slots`.

    >>> as_cell(from_json({"date": ["monday", "friday"], "hour": 5}))
    '[date : monday] [date : friday] [hour : 5]'
    """
    if not isinstance(given, dict):
        return [Entity(str(entity["type"]), str(entity["filler"])) for entity in given]
    listed = {slot: own if isinstance(own, list) else [own] for slot, own in given.items()}
    return [Entity(slot, str(value)) for slot, values in listed.items() for value in values]


def as_slots(entities: Iterable[Entity]) -> dict[str, str | list[str]]:
    """Each type's filler, or the list of them if it has several."""
    fillers: dict[str, list[str]] = {}
    for slot, filler in entities:
        fillers.setdefault(slot, []).append(filler)
    return {slot: own[0] if len(own) == 1 else own for slot, own in fillers.items()}


def slot_types(cells: pd.Series) -> pd.Series:
    """Each row's combination of types, as a sorted tuple."""
    distinct = {cell: {slot for slot, _ in entities_in(cell)} for cell in cells.unique()}
    return cells.map({cell: tuple(sorted(types)) for cell, types in distinct.items()})


def annotated(table: pd.DataFrame) -> pd.DataFrame:
    return table[table[ENTITIES] != UNANNOTATED]


def has_entities(table: pd.DataFrame) -> bool:
    """Whether any is marked. A column of that name may hold something else."""
    return ENTITIES in table and any(map(MARK.search, table[ENTITIES].unique()))


def check_entities(tables: Mapping[str, pd.DataFrame]) -> None:
    """Refuse named manifests whose entities are missing or are not in the notation."""
    for name, table in tables.items():
        if ENTITIES not in table:
            raise InputError(
                f"{name} has no entities. A manifest needs a column `entities`, with cells such as "
                "`wake me at [time : five]`, and a corpus like SLURP its `sentence_annotation`."
            )
        check_notation(name, table)
        empty = [row for row, cell in _distinct_cells(table) if re.search(r":\s*\]", cell)]
        refuse(f"{name}: these rows have an entity with no words", empty)
    if not any(map(has_entities, tables.values())):
        raise InputError(f"{next(iter(tables))}: no entity is marked, as in [time : five]")
    types = (
        (f"{name}, ID {row}", entity.type)
        for name, table in tables.items()
        for row, cell in _distinct_cells(table)
        for entity in entities_in(cell)
    )
    refuse("These would count as two", list(two_spellings("slot type", types)))


def check_notation(name: str, table: pd.DataFrame) -> None:
    """Refuse a stray bracket, and entities in another notation, which would count as none."""
    rows = table.drop_duplicates(ENTITIES)
    said = rows.get("transcript", [""] * len(rows))
    wrong = [
        f"{row}: {cell}"
        for row, cell, transcript in zip(rows["ID"], rows[ENTITIES], said, strict=True)
        if re.search(r"[\[\]]", MARK.sub("", cell))
        or not (MARK.search(cell) or letters_key(cell) in ("", letters_key(transcript)))
    ]
    refuse(f"{name}: entities are written as [type : words]", wrong)


def _distinct_cells(table: pd.DataFrame) -> list[list[str]]:
    return table.drop_duplicates(ENTITIES)[["ID", ENTITIES]].to_numpy().tolist()
