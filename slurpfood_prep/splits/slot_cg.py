"""Compositional splits of slots: training shows each type, but no test sentence's set of types."""

import math

import numpy as np
import pandas as pd

from slurpfood_prep.entities import ENTITIES, annotated, slot_types
from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split
from slurpfood_prep.splits.cg import queue
from slurpfood_prep.splits.dbca import Goals, Search
from slurpfood_prep.splits.sampling import answerable, swap_in

MOST_SEARCHED = 150  # of the commonest combinations. The others stay in training.
TRAIN_SHARE = 0.5  # of the searched rows
TEST_SHARE = 0.2  # of those with several types
TEST_COMPOUND_SHARE = 0.4
NOTHING_TO_HOLD_OUT = (
    "no combination of slot types can be held out. That takes two sentences with the same two or "
    "more types, and other sentences that show each of those types and their intent."
)


def recombine_slots(table: pd.DataFrame, random: np.random.Generator) -> tuple[Split, Split]:
    """A split of all the annotated rows, and a control of equal size with the same test.

    The atoms are slot types, and a sentence's compound is its set of them. The control swaps up to
    half of each intent's recordings for other sentences with the test's combinations.
    """
    table = annotated(table)
    types = slot_types(table[ENTITIES])
    compounds, inventory = pd.factorize(types, sort=True)
    rows = queue(table, pd.Series(compounds, table.index), random)
    train_taken, test_taken = _plan(rows, list(inventory), random)

    in_test = rows["place"] >= rows["queue_length"] - test_taken[rows["compound"]]
    seen = rows["place"] < train_taken[rows["compound"]]
    shown = set().union(*types[rows.index[seen & ~rows["dev"]]])
    in_test &= types[rows.index].map(shown.issuperset)
    parts = {"train": seen & ~rows["dev"], "dev": seen & rows["dev"], "test": in_test}
    shifted = answerable({n: table.loc[rows.index[own]] for n, own in parts.items()}, "intent")
    if shifted["test"].empty:
        raise InputError(NOTHING_TO_HOLD_OUT)

    spare = rows["compound"].isin(rows["compound"][shifted["test"].index]) & ~in_test
    control = {"test": shifted["test"]}
    for name, is_own in (("train", ~rows["dev"]), ("dev", rows["dev"])):
        # The commonest of the other combinations give way first, and sentences with none last.
        known, new = (
            table.loc[own.sort_values("place", kind="stable").index]
            for own in (rows.loc[shifted[name].index], rows[spare & is_own])
        )
        known = known.iloc[np.argsort(types[known.index].map(bool), kind="stable")]
        control[name] = swap_in(known, new, "intent")
    shifted, control = ({n: own[n].sort_index() for n in parts} for own in (shifted, control))
    return shifted, control


def _plan(
    rows: pd.DataFrame, inventory: list[tuple[str, ...]], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """How many sentences of each compound training takes, and how many the test does."""
    lengths = rows.groupby("compound")["queue_length"].first()
    lengths = lengths.reindex(range(len(inventory)), fill_value=0).to_numpy()
    sizes = np.array(list(map(len, inventory)))
    # The control needs the other half, and one type alone is no combination.
    testable = np.where(sizes > 1, lengths // 2, 0)
    commonest = np.argsort(-lengths, kind="stable")
    searched = commonest[((sizes > 0) & (lengths > 1))[commonest]][:MOST_SEARCHED]
    if not testable[searched].any():
        raise InputError(NOTHING_TO_HOLD_OUT)

    queues = [rows[rows["compound"] == compound] for compound in searched]
    atoms = sorted({slot for compound in searched for slot in inventory[compound]})
    test_sizes = [
        np.bincount(own["place"], weights=own["place"] >= own["queue_length"] - most)
        for own, most in zip(queues, testable[searched], strict=True)
    ]
    goals = Goals(
        compound_similarity=0,
        control_similarity=0,
        train_size=math.ceil(TRAIN_SHARE * sum(map(len, queues))),
        test_size=math.ceil(2 * TEST_SHARE * sum(map(np.sum, test_sizes))),
        test_compounds=math.ceil(TEST_COMPOUND_SHARE * np.count_nonzero(testable[searched])),
        test_compound_size=1,
    )
    search = Search(
        train_sizes=[np.bincount(own["place"], weights=~own["dev"]) for own in queues],
        test_sizes=test_sizes,
        atoms=[np.array([[slot in inventory[own] for slot in atoms] for own in searched])],
        goals=goals,
    )
    train_taken, test_taken = lengths.copy(), np.zeros_like(lengths)
    train_taken[searched], test_taken[searched] = search.best_plan(random)
    return train_taken, np.where(train_taken == 0, np.minimum(test_taken, testable), 0)
