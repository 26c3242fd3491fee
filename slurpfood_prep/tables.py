"""CSV files: read as people save them, written so that a spreadsheet runs none of their text."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import webencodings

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import atomic_file

SEPARATORS = ",;\t|"
QUOTING_OPTIONAL = "\t|"  # many programs join cells with these, and leave quotation marks alone
MOST_LINES_ABOVE_HEADER = 50
BLANKS = ("", "na", "n/a", "nan")  # in a column of numbers
# Text that already starts with apostrophes gets one more, so that reading can undo the escape.
_FORMULA = re.compile(r"'*[=+\-@\s]")
_LINE_BREAK = re.compile("[\r\n]")
_FORMULA_IN_COLUMN = re.compile("\0" + _FORMULA.pattern)

Rows = dict[int, Sequence[str]]


def read_table(path: Path | str, required: Sequence[str] = ()) -> pd.DataFrame:
    """Read a CSV file with every cell as text.

    The separator is found from the header. Titles above it and empty rows are skipped.

    Parameters
    ----------
    path
        A file in UTF-8, or in UTF-16 with a byte order mark.
    required
        Columns that must be there, in any letter case. They come back spelt as given here.
    """
    return read_numbered_table(path, required).reset_index(drop=True)


def read_numbered_table(path: Path | str, required: Sequence[str] = ()) -> pd.DataFrame:
    """`read_table`, indexed by each row's line in the file, for messages that name a row."""
    lines = list(io.StringIO(read_text(Path(path), "CSV UTF-8"), newline=""))
    header_line, separator = _find_header(lines, required, path)
    (_, header), *body = _parse(lines, header_line, separator, path).items()
    spelling = {column_key(name): name for name in required}
    names = {
        position: spelling.get(column_key(cell), _unescape(cell).strip())
        for position, cell in enumerate(header)
        if cell.strip()
    }
    counts = Counter(map(column_key, names.values()))
    refuse(f"{path}: columns are named twice", [name for name in counts if counts[name] > 1])

    width = max(names) + 1
    refuse(
        f"{path}: rows do not match the header (put quotes around a cell that holds {separator!r})",
        [
            f"line {line} has {len(cells)} cells, not {width}"
            for line, cells in body
            if not _fits(cells, width)
        ],
    )
    columns = {
        name: _change_formulas(_unescape, [cells[position] for _, cells in body])
        for position, name in names.items()
    }
    return pd.DataFrame(columns, index=pd.Index([line for line, _ in body], name="line"), dtype=str)


def write_table(table: pd.DataFrame, path: Path | str) -> None:
    """Write a CSV file atomically, with an apostrophe before text that looks like a formula."""
    columns = [
        _change_formulas(_escape, [name, *column.to_numpy(object, na_value="").tolist()])
        for name, column in table.items()
    ]
    with atomic_file(Path(path)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        # A quoted header tells `read_table` that no quotation mark below it is a stray one.
        breaks_lines = any(_LINE_BREAK.search(_texts(column)) for column in columns)
        writer = csv.writer(file, quoting=csv.QUOTE_ALL if breaks_lines else csv.QUOTE_MINIMAL)
        writer.writerows(zip(*columns, strict=True))


def column_key(name: str) -> str:
    """A column's name without the differences that people do not mean.

    >>> column_key(" Sentence ID")
    'sentence_id'
    """
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def numbers(cells: pd.Series) -> pd.Series:
    """The numbers in cells of text, and NaN where there is none.

    >>> numbers(pd.Series(["0.5", "0,25", "about 1"])).tolist()
    [0.5, 0.25, nan]
    """
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)


def read_text(path: Path, saved_as: str = "UTF-8") -> str:
    """A file in UTF-8, or in UTF-16 with a byte order mark."""
    try:
        return webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}: line {line} is not UTF-8. Save it as "{saved_as}".') from error


def _find_header(lines: list[str], required: Sequence[str], path: Path | str) -> tuple[int, str]:
    """The position and separator of the first line with several cells and every required name."""
    wanted = set(map(column_key, required))
    candidates = {
        (position, separator): [
            column_key(cell.strip().strip('"')) for cell in line.split(separator) if cell.strip()
        ]
        for position, line in islice(enumerate(lines), MOST_LINES_ABOVE_HEADER)
        if line.strip()
        for separator in SEPARATORS
    }
    if not candidates:
        raise InputError(f"{path}: the file is empty")

    def merit(place: tuple[int, str]) -> tuple[int, ...]:
        names = candidates[place]
        return len(wanted & set(names)), len(names) > 1, -place[0], len(names)

    best = max(candidates, key=merit)
    if missing := [name for name in required if column_key(name) not in candidates[best]]:
        top = lines[best[0]].strip()
        raise InputError(f"{path}: no column is named {', '.join(missing)} in {top[:200]!r}")
    return best


def _parse(lines: list[str], start: int, separator: str, path: Path | str) -> Rows:
    """The rows that are not empty, by the line on which each begins."""
    header = lines[start].split(separator)
    width = max(place for place, cell in enumerate(header, 1) if cell.strip())
    has_plain_header = '"' not in lines[start]

    def are_rows(own: list[str]) -> bool:
        cells = (line.split(separator) for line in own if line.replace(separator, "").strip())
        return has_plain_header and width > 1 and all(_fits(row, width) for row in cells)

    def may_be_plain() -> bool:
        return separator in QUOTING_OPTIONAL and are_rows(lines[start:])

    try:
        rows = _quoted_rows(lines, start, separator, are_rows)
        if all(_fits(cells, width) for cells in rows.values()) or not may_be_plain():
            return rows
    except csv.Error as error:
        if not may_be_plain():
            raise InputError(f"{path}: {error}") from error
    numbered = enumerate(lines[start:], start + 1)
    plain = {number: line.rstrip("\r\n").split(separator) for number, line in numbered}
    return {number: cells for number, cells in plain.items() if "".join(cells).strip()}


def _quoted_rows(
    lines: list[str], start: int, separator: str, are_rows: Callable[[list[str]], bool]
) -> Rows:
    """Lines that each `are_rows` are not one row, though a stray pair of marks would join them."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    rows: Rows = {}
    line = start + 1
    try:
        for cells in reader:
            last = start + reader.line_num
            if last > line and are_rows(lines[line - 1 : last]):
                raise csv.Error(f"it is closed on line {last}")
            if "".join(cells).strip():
                rows[line] = tuple(map(sys.intern, cells))  # equal cells share their memory
            line = last + 1
    except csv.Error as error:
        raise csv.Error(f"line {line} has a stray quotation mark ({error})") from error
    return rows


def _fits(cells: Sequence[str], width: int) -> bool:
    return len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())


def _change_formulas(change: Callable[[str], str], cells: list[Any]) -> list[Any]:
    """Few columns have any, and one search of a whole column is far quicker than one a cell."""
    if not _FORMULA_IN_COLUMN.search(_texts(cells)):
        return cells
    return [change(cell) if isinstance(cell, str) else cell for cell in cells]


def _texts(cells: list[Any]) -> str:
    return "\0".join(["", *(cell for cell in cells if isinstance(cell, str))])


def _escape(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
