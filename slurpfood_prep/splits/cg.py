"""Compositional splits: training shows every atom of the test, but mostly in other compounds."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.similarity import COMPOUND_ALPHA, class_similarity
from slurpfood_prep.splits import DIVERGENCE, Split
from slurpfood_prep.splits.dbca import Goals, Search

DIVERGENCE_TOLERANCE = 0.05
CONTROL_SIMILARITY = 0.97
TRAIN_SHARE = 0.454  # the paper trains on 45.1% of SLURP
TEST_SIZE = 1500  # and tests on 1,480 recordings, which is 2%
TEST_SHARES = (0.02, 0.12)  # bounds on that size, for much larger and smaller corpora
TEST_COMPOUND_SHARE = 0.42  # 26 of SLURP's 60 intents
MOST_COMPOUNDS = 500  # the search takes minutes beyond this
DEV_EVERY = 20  # sentences


def recombine(
    table: pd.DataFrame,
    atoms: Sequence[str],
    random: np.random.Generator,
    divergence: float = DIVERGENCE,
) -> tuple[Split, Split]:
    """A compositional split of all the rows, and a control of equal size with the same test.

    Parameters
    ----------
    atoms
        The label columns whose combination is the compound.
    divergence
        The target for one minus the compound similarity of training and test.
    """
    compounds = table.groupby(list(atoms)).ngroup()
    inventory = table.groupby(compounds)[list(atoms)].first()
    if not inventory.apply(lambda atom: atom.duplicated(keep=False)).all(axis=1).any():
        raise InputError(
            f"no combination of {' and '.join(atoms)} has parts that all occur in other "
            "combinations, so there is nothing to recombine"
        )
    if len(inventory) > MOST_COMPOUNDS:
        raise InputError(
            f"there are {len(inventory)} combinations of {' and '.join(atoms)}, "
            f"and the search takes at most {MOST_COMPOUNDS}"
        )
    rows = queue(table, compounds, random)
    if rows["queue_length"].max() < 2:
        raise InputError(
            "no intent has two different sentences, one to test and one for the control"
        )
    inventory = inventory.loc[np.unique(rows["compound"])]
    rows["compound"] = inventory.index.get_indexer(rows["compound"])

    train_taken, test_taken = _search(rows, inventory, divergence).best_plan(random)
    in_test = rows["place"] >= rows["queue_length"] - test_taken[rows["compound"]]
    seen = rows["place"] < train_taken[rows["compound"]]
    for atom in atoms:  # the search only discourages atoms that training lacks
        labels = table[atom][rows.index]
        in_test &= labels.isin(labels[seen])
    test = rows[in_test]
    shifted = {"train": rows[seen & ~rows["dev"]], "dev": rows[seen & rows["dev"]]}
    reached = 1 - class_similarity(shifted["train"]["compound"], test["compound"], COMPOUND_ALPHA)
    if reached < divergence - DIVERGENCE_TOLERANCE:
        raise InputError(
            f"these labels allow a compound divergence of about {reached:.2f}, not {divergence}. "
            "Ask for less with --divergence."
        )
    spare = rows[~in_test]
    control = {"train": _like_test(spare[~spare["dev"]], test)[: len(shifted["train"])]}
    spare = spare[spare["dev"] & spare["compound"].isin(control["train"]["compound"])]
    control["dev"] = _like_test(spare, test)[: len(shifted["dev"])]

    def original_rows(split: Split) -> Split:
        return {name: table[table.index.isin(part.index)] for name, part in split.items()}

    return original_rows(shifted | {"test": test}), original_rows(control | {"test": test})


def queue(table: pd.DataFrame, compounds: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """Line up each compound's sentences at random, and mark those that would go to dev."""
    groups = sentence_groups(table)
    rows = pd.DataFrame({"compound": compounds, "sentence": random.permutation(len(table))[groups]})
    # A sentence stands in one queue, so it keeps the first of its labels if they disagree.
    rows = rows[rows["compound"] == rows.groupby("sentence")["compound"].transform("first")]
    rows = rows.sort_values(["compound", "sentence"], kind="stable")
    sentences = rows.groupby("compound")["sentence"]
    rows["place"] = sentences.rank(method="dense").astype(int) - 1
    rows["queue_length"] = sentences.transform("nunique")
    # Never the first place, so that training has every label of dev.
    dev_place = np.minimum(rows["queue_length"] // 3, DEV_EVERY // 2).clip(lower=1)
    return rows.assign(dev=rows["place"] % DEV_EVERY == dev_place)


def _search(rows: pd.DataFrame, inventory: pd.DataFrame, divergence: float) -> Search:
    queues = [own for _, own in rows.groupby("compound")]
    test_size = math.ceil(np.clip(TEST_SIZE, *np.multiply(TEST_SHARES, len(rows))))
    test_compounds = math.ceil(TEST_COMPOUND_SHARE * len(inventory))
    return Search(
        train_sizes=[np.bincount(own["place"], weights=~own["dev"]) for own in queues],
        test_sizes=[np.bincount(own["place"]) for own in queues],
        atoms=[pd.get_dummies(inventory[atom]).to_numpy() for atom in inventory],
        goals=Goals(
            compound_similarity=1 - divergence,
            control_similarity=CONTROL_SIMILARITY,
            train_size=math.ceil(TRAIN_SHARE * len(rows)),
            test_size=test_size,
            test_compounds=test_compounds,
            test_compound_size=max(1, test_size // (10 * test_compounds)),
        ),
    )


def _like_test(rows: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Order rows so that the first n, for any n, have compounds as near the test's as can be."""
    wanted = rows["compound"].map(test["compound"].value_counts())
    ahead = rows.groupby("compound").cumcount()
    return rows.iloc[np.lexsort([ahead, (ahead / wanted).fillna(np.inf)])]
