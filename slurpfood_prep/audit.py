"""What a split really holds: its sizes, how far its labels shift, and what leaks across it."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from slurpfood_prep.entities import ENTITIES, annotated, has_entities, slot_types
from slurpfood_prep.leaks import compared_subsets, find_leaks
from slurpfood_prep.manifest import (
    SECOND,
    atom_columns,
    check_spelling,
    members,
    without_blank_durations,
)
from slurpfood_prep.sentences import wording
from slurpfood_prep.similarity import ATOM_ALPHA, COMPOUND_ALPHA, class_similarity
from slurpfood_prep.split_folder import read_described_split
from slurpfood_prep.splits import Split
from slurpfood_prep.words import word_count

SLOT_TYPE, SLOT_SET = "slot type", "slot set"
LEAK_COLUMNS = {
    "sentence": "sentence_id",
    "text": "transcript",
    "wording": "transcript",  # text, whatever its case and punctuation
    "speaker": "speaker",
}

Classes = dict[str, dict[str, pd.Series]]  # by label, then by manifest


@dataclass(frozen=True)
class Audit:
    """Five tables.

    Attributes
    ----------
    sizes
        For each manifest: `rows`, distinct `recordings`, `hours` and the classes of each label.
    overlaps
        By (label, first, second) manifest: the classes `shared` and their Chernoff `similarity`.
    leaks
        By (kind, first, second): the values `shared`, and the `rows` of the second that have one.
    slots
        As `overlaps`, for the types of entities and for each sentence's set of them.
    lengths
        For each manifest with transcripts: their `fewest`, `mean` and `most` words.
    """

    sizes: pd.DataFrame
    overlaps: pd.DataFrame
    leaks: pd.DataFrame
    slots: pd.DataFrame
    lengths: pd.DataFrame


def audit_folder(folder: Path) -> Audit:
    split, description = read_described_split(folder)
    split = {name: without_blank_durations(table) for name, table in split.items()}
    atoms = description.get("atoms") or atom_columns(split["train"])
    check_spelling({f"{name}.csv": table for name, table in split.items()}, atoms)
    return audit(split, atoms)


def audit(split: Split, atoms: list[str]) -> Audit:
    """Audit a split whose intents are made of the columns `atoms`."""
    alphas = dict.fromkeys(atoms, ATOM_ALPHA) | {"intent": COMPOUND_ALPHA}
    labels = {
        label: {name: _classes(table, label) for name, table in split.items()}
        for label in alphas
        if all(label in table for table in split.values())
    }
    slots = _slot_classes(split)
    sizes = {
        name: {
            "rows": len(table),
            "recordings": members(table, "wav").nunique(),
            "hours": table["duration"].sum() / 3600,
            **{label: classes[name].nunique() for label, classes in (labels | slots).items()},
        }
        for name, table in split.items()
    }
    return Audit(
        sizes=pd.DataFrame.from_dict(sizes, orient="index"),
        overlaps=_overlaps(labels, alphas),
        leaks=_leaks(split),
        slots=_overlaps(slots, {SLOT_TYPE: ATOM_ALPHA, SLOT_SET: COMPOUND_ALPHA}),
        lengths=_lengths(split),
    )


def _overlaps(labels: Classes, alphas: dict[str, float]) -> pd.DataFrame:
    overlaps = [
        (
            *(label, first, second),
            len(set(classes[first].unique()) & set(classes[second].unique())),
            class_similarity(classes[first], classes[second], alphas[label]),
        )
        for label, classes in labels.items()
        for first, second in product(("train", "dev"), classes)
        if second.startswith("test")
    ]
    columns = ["label", "first", "second", "shared", "similarity"]
    return pd.DataFrame(overlaps, columns=columns).set_index(columns[:3])


def _slot_classes(split: Split) -> Classes:
    if not all(map(has_entities, split.values())):
        return {}
    sets = {name: slot_types(annotated(table)[ENTITIES]) for name, table in split.items()}
    return {
        SLOT_TYPE: {name: own.explode().dropna() for name, own in sets.items()},
        SLOT_SET: {name: own.map("+".join) for name, own in sets.items()},
    }


def _classes(table: pd.DataFrame, label: str) -> pd.Series:
    """As in the paper, a pair has two actions, one scenario, and its two intents as one class."""
    if label == "intent" and label + SECOND in table:
        return table[label] + "+" + table[label + SECOND]
    return members(table, label)


def _lengths(split: Split) -> pd.DataFrame:
    rows = {}
    for name, table in split.items():
        texts = members(table, "transcript") if "transcript" in table else pd.Series([""])
        words = texts.map({text: word_count(text) for text in texts.unique()})
        if len(words := words[words > 0]):
            rows[name] = {"fewest": words.min(), "mean": words.mean(), "most": words.max()}
    return pd.DataFrame.from_dict(rows, orient="index")


def _leaks(split: Split) -> pd.DataFrame:
    leaks, twins = [], find_leaks(split)
    for first, second in compared_subsets(split):
        found = twins[(twins["first"] == first) & (twins["second"] == second)]
        leaks.append(("recording", first, second, *found[["recording", "row"]].nunique()))
    for kind, column in LEAK_COLUMNS.items():
        known = {name: members(table, column) for name, table in split.items() if column in table}
        known = {name: values for name, values in known.items() if (values != "").any()}
        if kind == "wording":
            known = {name: wording(values) for name, values in known.items()}
        for first, second in compared_subsets(known):
            leaked = known[second][known[second].isin(known[first].unique())]
            leaked = leaked[leaked != ""]
            leaks.append((kind, first, second, leaked.nunique(), leaked.index.nunique()))
    columns = ["kind", "first", "second", "shared", "rows"]
    return pd.DataFrame(leaks, columns=columns).set_index(columns[:3])
