"""Who is held out, and which recordings each cell of the grid learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from slurpfood_prep.digest import digest
from slurpfood_prep.errors import InputError, refuse

TEST_SHARE = 0.3
DEV_SPEAKERS = 2
PAPER_MOST_SPEAKERS = 7  # a dev set is made only if this many are left to train on


class Subsets(NamedTuple):
    """A corpus cut by speaker. `dev` may have no rows."""

    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame


class Draw(NamedTuple):
    """One training set: `shots` recordings of each intent from each of `speakers` speakers."""

    speakers: int
    shots: int
    repeat: int


def split_speakers(
    corpus: pd.DataFrame,
    test_speakers: Sequence[str] | None = None,
    dev_speakers: Sequence[str] | None = None,
) -> Subsets:
    """Hold speakers out: those named, else those of a `subset` column, else the last by name.

    >>> corpus = pd.DataFrame({"speaker": list("abcdef")})
    >>> [part["speaker"].tolist() for part in split_speakers(corpus)]
    [['a', 'b', 'c', 'd'], [], ['e', 'f']]
    """
    names = sorted(set(corpus["speaker"]))
    given = [*(test_speakers or []), *(dev_speakers or [])]
    refuse(
        f"The speakers are {', '.join(names)} (put a name like '007' in quotes). There is no",
        [name for name in given if name not in names],
    )
    refuse("These speakers are held out twice", sorted({n for n in given if given.count(n) > 1}))

    marked = _marked_speakers(corpus)
    free = [name for name in names if name not in given]
    if test_speakers is None:
        last = free[-max(1, round(TEST_SHARE * len(names))) :]
        test_speakers = [name for name in free if marked.get(name) == "test"] or last
        free = [name for name in free if name not in test_speakers]
    if dev_speakers is None:
        spare = free[PAPER_MOST_SPEAKERS:]
        last = spare[-DEV_SPEAKERS:] if len(spare) >= DEV_SPEAKERS and not marked else []
        dev_speakers = [name for name in free if marked.get(name) == "dev"] or last

    is_test, is_dev = corpus["speaker"].isin(test_speakers), corpus["speaker"].isin(dev_speakers)
    subsets = Subsets(corpus[~is_test & ~is_dev], corpus[is_dev], corpus[is_test])
    if subsets.train.empty or subsets.test.empty:
        raise InputError(
            "A grid needs one speaker to train on and another to test on. "
            f"Of {', '.join(names)}, {len(test_speakers)} would be tested on "
            f"and {subsets.train['speaker'].nunique()} trained on."
        )
    return subsets


def why_empty(train: pd.DataFrame, speakers: int, shots: int) -> str:
    """Why `train` cannot fill a cell, or "" if it can."""
    able = len(_speakers_with(train, shots))
    if able >= speakers:
        return ""
    return f"training speakers with {shots} or more recordings of every intent: {able}"


def recordings_of(draw: Draw, train: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The rows of a draw, which depend on nothing but the seed and the corpus.

    Within a repeat, a larger cell adds speakers and takes to a smaller one wherever the corpus
    allows, so neighbouring cells differ by what was added and not by luck.
    """
    salt = f"{seed} {draw.repeat}"
    able = sorted(_speakers_with(train, draw.shots), key=lambda name: digest(f"{salt} {name}"))
    rows = train[train["speaker"].isin(able[: draw.speakers])]
    return shuffled(rows, salt).groupby(["speaker", "intent"]).head(draw.shots)


def shuffled(rows: pd.DataFrame, salt: str) -> pd.DataFrame:
    """The rows in a random order that their present order has no part in."""
    return rows.sort_values("ID", key=lambda ids: ids.map(lambda name: digest(f"{salt} {name}")))


def first_takes_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Every speaker's first row of every intent, then their second rows, and so on."""
    return rows.iloc[rows.groupby(["speaker", "intent"]).cumcount().argsort(kind="stable")]


def _speakers_with(train: pd.DataFrame, shots: int) -> list[str]:
    fewest = train.groupby(["speaker", "intent"]).size().unstack(fill_value=0).min(axis=1)
    return fewest.index[fewest >= shots].tolist()


def _marked_speakers(corpus: pd.DataFrame) -> dict[str, str]:
    if "subset" not in corpus:
        return {}
    subsets = corpus["subset"].str.lower()
    refuse("A subset is train, dev or test, not", sorted(set(subsets) - set(Subsets._fields)))
    by_speaker = subsets.groupby(corpus["speaker"])
    counts = by_speaker.nunique()
    refuse("These speakers are in more than one subset", counts.index[counts > 1].tolist())
    return by_speaker.first().to_dict()
