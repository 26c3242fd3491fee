"""A manifest's `start` with `stop` or `end`, to and from the names of stretches."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from slurpfood_prep.stretches import Stretch, Unit
from slurpfood_prep.tables import BLANKS, numbers

LAST_BOUND: dict[Unit, str] = {"samples": "stop", "t": "end"}
LOOKS_LIKE_A_TIME = r"-?[\d.,:]*\d(?:[eE][-+]?\d+)?(?: ?m?s)?"


def bound_problems(table: pd.DataFrame, suffix: str) -> Iterator[str]:
    """Why the bounds of the recordings in the column `wav` + `suffix` cannot be followed."""
    units, start_name = _units(table, suffix), "start" + suffix
    if len(units) > 1:
        yield f"stop{suffix} counts samples and end{suffix} counts seconds. Keep one of them."
    elif not units and _holds_times(table, start_name) and numbers(table[start_name]).any():
        yield f"{start_name} needs stop{suffix} (both in samples) or end{suffix} (both in seconds)"
    elif units:
        (unit,) = units
        last_name = LAST_BOUND[unit] + suffix
        wanted = (
            "a number of seconds" if unit == "t" else "a sample (for seconds, rename stop to end)"
        )
        for name in filter(table.__contains__, (start_name, last_name)):
            values = numbers(table[name])
            is_good = values.between(0, np.inf, "left") & ((unit == "t") | (values % 1 == 0))
            for row, cell in table[name][~is_good & ~_is_blank(table[name])].items():
                yield f"{table.index.name} {row}: {name} {cell!r} is not {wanted}"
        start, stop = _bounds(table, suffix, unit)
        if start_name in table:
            for row in table.index[_is_blank(table[start_name]) & stop.notna()]:
                yield f"{table.index.name} {row}: {start_name} is empty, though {last_name} is not"
        for row in table.index[stop <= start]:
            yield f"{table.index.name} {row}: {last_name} is not after {start_name}"


def fragments(table: pd.DataFrame, suffix: str) -> tuple[list[str], list[str]]:
    """What each row's bounds add to its file's name, and the columns that they came from."""
    for unit in _units(table, suffix):
        start, stop = _bounds(table, suffix, unit)
        endings = [
            Stretch("", unit, first, None if np.isnan(last) else last).fragment
            if first or not np.isnan(last)
            else ""
            for first, last in zip(start.tolist(), stop.tolist(), strict=True)
        ]
        return endings, [name + suffix for name in ("start", LAST_BOUND[unit])]
    return [""] * len(table), []


def with_bound_columns(table: pd.DataFrame, suffix: str) -> pd.DataFrame:
    """The stretches in `wav` + `suffix` as files and bounds, if two new columns can hold them."""
    if not table["wav" + suffix].astype(str).str.contains("#", regex=False).any():
        return table
    stretches = list(map(Stretch.of, table["wav" + suffix]))
    units = {stretch.unit for stretch in stretches if stretch.unit}
    names = [name + suffix for unit in units for name in ("start", LAST_BOUND[unit])]
    if len(units) != 1 or any(name in table for name in names):
        return table
    files = [str(Stretch(stretch.file)) for stretch in stretches]
    bounds = zip(*(stretch.bounds for stretch in stretches), strict=True)
    return table.assign(
        **{"wav" + suffix: files}, **dict(zip(names, map(list, bounds), strict=True))
    )


def _units(table: pd.DataFrame, suffix: str) -> list[Unit]:
    present = [unit for unit, name in LAST_BOUND.items() if name + suffix in table]
    timed = [unit for unit in present if _holds_times(table, LAST_BOUND[unit] + suffix)]
    blank = [unit for unit in present if _is_blank(table[LAST_BOUND[unit] + suffix]).all()]
    return timed or (blank if _holds_times(table, "start" + suffix) else [])


def _holds_times(table: pd.DataFrame, name: str) -> bool:
    """`start` and `end` may as well be labels, such as the two towns of a journey."""
    return name in table and bool(table[name].str.fullmatch(LOOKS_LIKE_A_TIME).any())


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(BLANKS)


def _bounds(table: pd.DataFrame, suffix: str, unit: Unit) -> tuple[pd.Series, pd.Series]:
    stop = numbers(table[LAST_BOUND[unit] + suffix])
    start = numbers(table.get("start" + suffix, pd.Series("", table.index))).fillna(0)
    # In SpeechBrain, a stop equal to the start means the end of the file.
    return start, stop.mask(stop == start) if unit == "samples" else stop
