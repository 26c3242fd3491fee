"""The sentences that a tagger learns from, and the rows that it is scored on."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from slurpfood.training.data import Data, prepare_data
from slurpfood_prep.entities import (
    ENTITIES,
    UNANNOTATED,
    annotated,
    check_entities,
    has_entities,
    slot_types,
)
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.leaks import LEARNT_FROM
from slurpfood_prep.manifest import has_pairs
from slurpfood_prep.splits import AS_TEXT, Split
from slurpfood_prep.tagged import Tagged
from slurpfood_prep.unusable import MOST_UNUSABLE_SHARE

logger = logging.getLogger(__name__)


def prepare_slot_data(hparams: Mapping[str, Any]) -> Data:
    """`prepare_data`, with each sentence once wherever text is read, as all its recordings say it.

    A test set that has transcripts is also scored on those, under its name and `_text`.
    """
    data = prepare_data(hparams)
    _check(data.split)
    heads, split = list(data.labels.classes), {}
    for name, rows in data.split.items():
        if name in LEARNT_FROM or name.endswith(AS_TEXT):
            split[name] = _sentences(rows, heads, name)
            continue
        if not hparams["text_only"]:
            split[name] = rows
        if hparams["text_only"] or _is_transcribed(rows):
            split[name + AS_TEXT] = _sentences(rows, heads, name)
    for name in LEARNT_FROM:
        rows, unplaced = split[name], dict(_unplaced(split[name]))
        # SLURP, which nobody can mend, has a few annotations that are unlike their sentences.
        if not data.description or len(unplaced) > MOST_UNUSABLE_SHARE * len(rows):
            refuse(f"{name}.csv cannot be tagged", [f"{n}: {why}" for n, why in unplaced.items()])
        for row, why in unplaced.items():
            logger.warning("The %s row %s counts as not annotated: %s", name, row, why)
        rows.loc[rows["ID"].isin(list(unplaced)), ENTITIES] = UNANNOTATED
    if lacking := len(split["train"]) - len(annotated(split["train"])):
        logger.info("%d training sentences are not annotated, and teach only intents", lacking)
    return data._replace(split=split)


def types_in(rows: pd.DataFrame) -> list[str]:
    return sorted(set().union(*slot_types(rows[ENTITIES])))


def _check(split: Split) -> None:
    if has_pairs(split["train"]):
        raise InputError("The rows are pairs of recordings, and a tagger reads single sentences")
    check_entities({f"{name}.csv": rows for name, rows in split.items()})
    if not has_entities(split["train"]):
        raise InputError("train.csv: no entity is marked, as in [time : five]")
    for name, rows in split.items():
        if annotated(rows).empty:
            raise InputError(f"{name}.csv: no row's entities are annotated")


def _is_transcribed(rows: pd.DataFrame) -> bool:
    return "transcript" in rows and bool((rows["transcript"] != "").all())


def _sentences(rows: pd.DataFrame, heads: list[str], name: str) -> pd.DataFrame:
    if "transcript" not in rows:
        raise InputError(f"{name}.csv needs a column `transcript` for the tagger to read")
    refuse(f"{name}.csv: these have no transcript", rows["ID"][rows["transcript"] == ""].tolist())
    alike = rows.columns.intersection(["sentence_id", "transcript", ENTITIES, *heads])
    return rows.drop_duplicates(list(alike), ignore_index=True)


def _unplaced(rows: pd.DataFrame) -> Iterator[tuple[str, LookupError]]:
    for name, transcript, cell in rows[["ID", "transcript", ENTITIES]].to_numpy().tolist():
        try:
            Tagged.of_row(transcript, cell)
        except LookupError as error:
            yield name, error
