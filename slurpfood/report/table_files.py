"""Tables as CSV, Markdown and LaTeX files. Text stays text in all of them."""

import base64
import re
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood.report.latex import as_latex
from slurpfood.report.table import Cell, Table
from slurpfood.statistics import Estimate
from slurpfood_prep.files import write_text
from slurpfood_prep.tables import write_table

LONGEST_FILE_NAME = 80
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


class FileNames:
    """A name of its own for each title, which any file system takes."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def of(self, title: str) -> str:
        name = re.sub(r"[\W_]+", "_", title.casefold())[:LONGEST_FILE_NAME].strip("_")
        if name in self._taken:
            name += f"-{len(self._taken)}"
        self._taken.add(name)
        return name


class TableFiles:
    """Writes tables into a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._names = folder, FileNames()

    def save(self, table: Table) -> dict[str, str]:
        """Write a table's three files, and return the content of each in base 64."""
        name = self._names.of(table.title)
        paths = [self._folder / f"{name}.{suffix}" for suffix in ("csv", "md", "tex")]
        csv, markdown, latex = paths
        write_table(_as_numbers(table), csv)
        write_text(_as_markdown(table), markdown)
        write_text(as_latex(table), latex)
        return {path.name: base64.b64encode(path.read_bytes()).decode() for path in paths}


def _as_numbers(table: Table) -> pd.DataFrame:
    """The table with each interval's ends in columns of their own."""
    names, columns = [], []
    for name, column in zip(table.header, table.columns, strict=True):
        with_intervals = any(isinstance(cell, Estimate) for cell in column)
        for part, suffix in enumerate(["", " low", " high"] if with_intervals else [""]):
            names.append(encodable(name) + suffix)
            columns.append([_number(cell, part) for cell in column])
    return pd.DataFrame(zip(*columns, strict=True), columns=names, dtype=object)


def _number(cell: Cell, part: int) -> Any:
    if isinstance(cell, Estimate):
        return round(100 * cell[part], 2)
    if part > 0:
        return None
    if isinstance(cell, str):
        return encodable(cell)
    return round(100 * cell, 2) if isinstance(cell, float) else cell


def encodable(text: str) -> str:
    """A folder's name need not be UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()


def _as_markdown(table: Table) -> str:
    header = list(map(_markdown_text, table.header))
    rule = [":--" if is_text else "--:" for is_text in table.is_text]
    rows = [[_markdown_text(" ".join(table.parts(cell))) for cell in row] for row in table.rows]
    lines = ["| " + " | ".join(row) + " |" for row in [header, rule, *rows]]
    return "\n".join([*lines, "", _markdown_text(table.caption), ""])


def _markdown_text(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
