"""Which rows a run cannot use, and whether that stops it."""

from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from slurpfood_prep import unusable
from slurpfood_prep.errors import refuse
from slurpfood_prep.leaks import find_leaks, leak_problems
from slurpfood_prep.splits import Split
from slurpfood_prep.unusable import KEPT, LEFT_OUT, WRONG, Unusable


class Screening:
    """Sets aside a published corpus's unusable rows. A user's own are for her to mend.

    In manifests that `slurpfood prepare` wrote, only the rows that it named are set aside.
    """

    def __init__(self, split: Split, description: dict[str, Any], is_published: bool) -> None:
        named: list[Unusable] = description.get(unusable.KEY, [])
        self._named = {(row["subset"], row["ID"]) for row in named}
        self._is_published = is_published
        self._lists_are_published = is_published or bool(description.get("published"))
        self._flawed = [row for row in named if row["outcome"] == LEFT_OUT]
        self._copies: list[Unusable] = []
        self._listed = sum(map(len, split.values())) + len(self._flawed)

    @property
    def rows(self) -> list[Unusable]:
        return unusable.once_each([*self._flawed, *self._copies])

    def counted(self, split: Split) -> Split:
        """The rows that are learnt from or scored."""
        return unusable.without(split, self.rows, LEFT_OUT)

    def usable(self, split: Split) -> Split:
        """The rows that the model meets."""
        return unusable.without(split, self.rows, LEFT_OUT, WRONG)

    def excuse(self, split: Split, heard: Collection[str], problems: list[str]) -> list[str]:
        """Set aside the `heard` subsets' rows that have these problems. Return the rest."""
        found = unusable.rows_with_problems({name: split[name] for name in heard}, problems)
        excused = {row["cause"] for row in self._set_aside(found)}
        return [problem for problem in problems if problem not in excused]

    def leaks(self, split: Split) -> list[str]:
        """Set aside repeated rows, and return a line for each leak that the user can mend."""
        self._set_aside(unusable.repeated_rows(split))
        split = self.usable(split)
        leaks = find_leaks(split)
        copies = copied_rows(split, leaks)
        excused = [self._lists_are_published or self._is_excused(row) for row in copies]
        self._copies = [row for row, is_excused in zip(copies, excused, strict=True) if is_excused]
        return leak_problems(leaks[~pd.Series(excused, leaks.index, dtype=bool)])

    def require_rows(self, split: Split) -> None:
        usable = self.usable(split)
        for subset in ("train", "dev"):
            if usable[subset].empty:
                causes = [row["cause"] for row in self.rows if row["subset"] == subset]
                refuse(f"No {subset} row can be used", causes)

    def _is_excused(self, row: Unusable) -> bool:
        return self._is_published or (row["subset"], row["ID"]) in self._named

    def _set_aside(self, found: Iterable[Unusable]) -> list[Unusable]:
        excused = list(filter(self._is_excused, found))
        self._flawed = unusable.once_each([*self._flawed, *excused])
        unusable.refuse_a_broken_copy([row["cause"] for row in self._flawed], self._listed)
        return excused


def copied_rows(split: Split, leaks: pd.DataFrame) -> list[Unusable]:
    """A row for each of `find_leaks`. One that is scored counts as wrong, as it was learnt from."""
    has_test = bool(split.keys() - {"train", "dev"})
    return [
        unusable.unusable_row(
            second,
            split[second]["ID"][row],
            f"{recording}: has the same sound as {twin} in {first}",
            KEPT if second == "dev" and has_test else WRONG,
        )
        for first, second, row, recording, twin in leaks.itertuples(index=False)
    ]
