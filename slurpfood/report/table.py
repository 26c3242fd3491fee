"""A table, and its CSV, Markdown and LaTeX forms. Text stays text in all of them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from slurpfood.statistics import Estimate
from slurpfood_prep.tables import write_table

Cell = str | int | float | Estimate | None  # floats and estimates are fractions, shown as percent

_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class Quoted(Estimate):
    """A figure from the paper, which gives its intervals in whole points."""


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    style: Literal["plain", "differences", "shares", "counts"] = "plain"
    paper_rows: int = 0  # this many rows at the end are quoted from the paper

    def parts(self, cell: Cell) -> tuple[str, str]:
        """A cell's value and its interval, as they are shown.

        >>> Table("", [], [], style="differences").parts(Estimate(0.012, -0.005, 0.03))
        ('+1.2', '(-0.5, +3.0)')
        """
        form = "+z.1f" if self.style == "differences" else "z.1f"
        if isinstance(cell, Quoted):
            return format(100 * cell.value, form), f"({100 * cell.low:.0f}, {100 * cell.high:.0f})"
        if isinstance(cell, Estimate):
            value, low, high = (format(100 * number, form) for number in cell)
            return value, f"({low}, {high})"
        if isinstance(cell, float):
            return format(100 * cell, form), ""
        return "" if cell is None else str(cell), ""

    @cached_property
    def is_text(self) -> list[bool]:
        """Which columns hold text and so are aligned left."""
        return [any(isinstance(cell, str) for cell in column) for column in self._columns]

    def save(self, folder: Path, name: str) -> list[Path]:
        """Write the table as CSV, Markdown and LaTeX."""
        csv, markdown, latex = (folder / f"{name}.{suffix}" for suffix in ("csv", "md", "tex"))
        write_table(self._numbers(), csv)
        markdown.write_text(self._markdown(), "utf-8")
        latex.write_text(self._latex(), "utf-8")
        return [csv, markdown, latex]

    def as_text(self) -> str:
        """The values without their intervals, for a terminal."""
        rows = [self.header, *([self.parts(cell)[0] for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        forms = [f"{'<' if t else '>'}{w}" for t, w in zip(self.is_text, widths, strict=True)]
        return "\n".join([self.title, *("  ".join(map(format, row, forms)) for row in rows)])

    @property
    def _columns(self) -> list[list[Cell]]:
        return [[row[position] for row in self.rows] for position in range(len(self.header))]

    def _numbers(self) -> pd.DataFrame:
        """The table with each interval's ends in columns of their own."""
        names, columns = [], []
        for name, column in zip(self.header, self._columns, strict=True):
            with_intervals = any(isinstance(cell, Estimate) for cell in column)
            for part, suffix in enumerate(["", " low", " high"] if with_intervals else [""]):
                names.append(name + suffix)
                columns.append([_csv_cell(cell, part) for cell in column])
        return pd.DataFrame(zip(*columns, strict=True), columns=names, dtype=object)

    def _markdown(self) -> str:
        header, *rows = [[_markdown_text(cell) for cell in row] for row in self._text_rows()]
        rule = [":--" if is_text else "--:" for is_text in self.is_text]
        lines = ["| " + " | ".join(row) + " |" for row in [header, rule, *rows]]
        return "\n".join([*lines, "", _markdown_text(self._caption), ""])

    def _latex(self) -> str:
        header, *rows = [" & ".join(map(_latex_text, row)) + r" \\" for row in self._text_rows()]
        if self.paper_rows:
            rows.insert(-self.paper_rows, r"\midrule")
        columns = "".join("l" if is_text else "r" for is_text in self.is_text)
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        comment = f"% {_latex_text(self._caption)} Needs booktabs."
        return "\n".join([comment, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])

    @property
    def _caption(self) -> str:
        return f"{self.title}. {self.note}".strip()

    def _text_rows(self) -> list[list[str]]:
        rows = [[" ".join(self.parts(cell)).strip() for cell in row] for row in self.rows]
        return [self.header, *rows]


def _csv_cell(cell: Cell, part: int) -> Any:
    if isinstance(cell, Estimate):
        return round(100 * cell[part], 2)
    if part > 0:
        return None
    return round(100 * cell, 2) if isinstance(cell, float) else cell


def _markdown_text(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX_ESCAPES)
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped))
