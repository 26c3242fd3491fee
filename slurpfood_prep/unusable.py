"""Rows of a published corpus that cannot be used. Nobody can repair those, so a run goes on.

A training or dev row is left out. A test row counts as wrong, so that a flaw never raises a score.
"""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

import pandas as pd

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.lengths import check_length
from slurpfood_prep.manifest import has_pairs, members, with_durations
from slurpfood_prep.splits import Split

logger = logging.getLogger(__name__)

KEY = "unusable"  # in split.json and results.json
LEFT_OUT, WRONG, KEPT = "left out", "counted as wrong", "kept"
MOST_UNUSABLE_SHARE = 0.01


class Unusable(TypedDict):
    """A row, and what became of it."""

    subset: str
    ID: str
    outcome: str
    cause: str


def unusable_row(subset: str, name: str, cause: str, outcome: str = "") -> Unusable:
    outcome = outcome or (LEFT_OUT if subset in ("train", "dev") else WRONG)
    return {"subset": subset, "ID": name, "outcome": outcome, "cause": cause}


def listed_again(wav: str) -> str:
    return f"{wav}: an earlier row lists this recording too"


def with_distinct_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Number the second and later rows of each ID.

    >>> with_distinct_ids(pd.DataFrame({"ID": ["a", "b", "a"]}))["ID"].tolist()
    ['a', 'b', 'a#2']
    """
    earlier = table.groupby("ID").cumcount()
    numbered = table["ID"] + "#" + (earlier + 1).astype(str)
    return table.assign(ID=table["ID"].where(earlier == 0, numbered))


def repeated_rows(split: Split) -> list[Unusable]:
    """Rows whose file an earlier row of their subset, or of train or dev, has too."""
    found, learnt = [], set[str]()
    for subset, table in split.items():
        if has_pairs(table):  # pairs share their files by design
            continue
        again = table[table["wav"].duplicated() | table["wav"].isin(learnt)]
        causes = zip(again["ID"], map(listed_again, again["wav"]), strict=True)
        found += [unusable_row(subset, name, cause) for name, cause in causes]
        if subset in ("train", "dev"):
            learnt.update(table["wav"].tolist())
    return found


def with_checked_durations(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """`with_durations`, with a line too for each recording that is too short or too long."""
    wavs = members(table, "wav")
    files, problems = with_durations(pd.DataFrame({"wav": wavs.unique()}))
    seconds = files.set_index("wav")["duration"]
    for wav, length in seconds[seconds > 0].items():
        try:
            check_length(length, str(wav))
        except InputError as error:
            problems.append(str(error))
    return table.assign(duration=wavs.map(seconds).groupby(level=0).sum()), problems


def by_path(problems: Iterable[str]) -> dict[str, str]:
    """Problems by their files. Each begins with a path and a colon, and a path may hold more.

    >>> by_path(["/takes: old/1.wav: no such file"])["/takes: old/1.wav"]
    '/takes: old/1.wav: no such file'
    """
    return {line[: colon.start()]: line for line in problems for colon in re.finditer(": ", line)}


def rows_with_problems(split: Split, problems: Iterable[str]) -> list[Unusable]:
    """The rows whose recordings have these problems."""
    causes = by_path(problems)
    return [
        unusable_row(subset, table["ID"][row], cause)
        for subset, table in (split.items() if causes else ())
        for row, cause in members(table, "wav").map(causes).dropna().items()
    ]


def once_each(rows: Iterable[Unusable]) -> list[Unusable]:
    """Each row with the first of its causes."""
    first: dict[tuple[str, str], Unusable] = {}
    for row in rows:
        first.setdefault((row["subset"], row["ID"]), row)
    return list(first.values())


def without(split: Mapping[str, pd.DataFrame], rows: Sequence[Unusable], *outcomes: str) -> Split:
    """The split less those of `rows` that have one of `outcomes`."""
    gone = [row for row in rows if row["outcome"] in outcomes]
    return {
        subset: table[
            ~table["ID"].isin([row["ID"] for row in gone if row["subset"] == subset])
        ].reset_index(drop=True)
        for subset, table in split.items()
    }


def refuse_a_broken_copy(causes: Sequence[str], listed: int) -> None:
    """`causes` has a line for each of the `listed` rows that cannot be used."""
    if len(causes) > MOST_UNUSABLE_SHARE * listed:
        refuse(
            f"This copy of the corpus is broken: {len(causes):,} of {listed:,} rows cannot be "
            f"used, which is more than {MOST_UNUSABLE_SHARE:.0%}. Fetch or unpack it again",
            list(dict.fromkeys(causes)),
        )


def log_unusable(rows: Iterable[Unusable]) -> None:
    for row in rows:
        logger.warning("The {subset} row {ID} is {outcome}. {cause}".format(**row))
