"""The steps that our own splits share."""

import numpy as np
import pandas as pd

from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.splits import Split

DEV_SHARE = 0.1
TEST_SHARE = 0.2


def partition(
    table: pd.DataFrame,
    groups: pd.Series,
    random: np.random.Generator,
    test_share: float = TEST_SHARE,
) -> Split:
    """Deal whole groups of rows into train, dev and test, intent by intent.

    An intent's first group goes to training, its second to the test and its third to dev.
    """
    intents = table["intent"].groupby(groups).first().sample(frac=1, random_state=random)
    by_intent = intents.groupby(intents)
    place, count = by_intent.cumcount(), by_intent.transform("size")
    tested = np.ceil(count * test_share)
    held = tested + np.ceil(count * DEV_SHARE)
    subsets = pd.Series("train", index=intents.index)
    subsets[place.between(1, held)] = "dev"
    subsets[place.between(1, tested)] = "test"
    subset = groups.map(subsets)
    return {name: table[subset == name] for name in ("train", "dev", "test")}


def around_test(
    table: pd.DataFrame, groups: pd.Series, test: pd.DataFrame, random: np.random.Generator
) -> Split:
    """Train and dev, from the rows that share no group with `test`."""
    free = table[~groups[table.index].isin(groups[test.index])]
    dealt = partition(free, groups[free.index], random, test_share=0)
    return {"train": dealt["train"], "dev": dealt["dev"]}


def spread(table: pd.DataFrame, strata: list[str], random: np.random.Generator) -> pd.DataFrame:
    """Shuffle rows so that the first n, for any n, are a stratified sample.

    One row of every stratum comes before a second of any.
    """
    shuffled = table.sample(frac=1, random_state=random)
    by_stratum = shuffled.groupby(strata)
    depth = by_stratum.cumcount() / by_stratum[strata[0]].transform("size")
    return shuffled.iloc[np.argsort(depth.to_numpy(), kind="stable")]


def by_sentence_at_random(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Shuffle rows, keeping the recordings of one transcript together."""
    places = random.permutation(len(table))[pd.factorize(table["transcript"])[0]]
    return table.iloc[np.argsort(places, kind="stable")]


def swap_in(known: pd.DataFrame, new: pd.DataFrame, column: str) -> pd.DataFrame:
    """A control: for each class in `column`, up to half of `known` gives way to rows of `new`.

    Both tables are used from the top, so each class keeps exactly its size.
    """
    sizes = known[column].value_counts()
    added = new[new.groupby(column).cumcount() < new[column].map(sizes // 2)]
    room = sizes.sub(added[column].value_counts(), fill_value=0)
    kept = known[known.groupby(column).cumcount() < known[column].map(room)]
    return pd.concat([kept, added])


def answerable(split: Split, column: str) -> Split:
    """The split without the rows whose label training lacks."""
    return {name: part[part[column].isin(split["train"][column])] for name, part in split.items()}


def without_leaks(base: Split) -> Split:
    """Given subsets, with each sentence kept in one: the test before dev, and dev before train."""
    rows = pd.concat(base.values(), keys=range(len(base)))
    subset = pd.Series(rows.index.get_level_values(0), index=rows.index)
    last = subset.groupby(sentence_groups(rows)).transform("max")
    return {
        name: table[last.loc[number].to_numpy() == number]
        for number, (name, table) in enumerate(base.items())
    }
