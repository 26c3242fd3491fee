"""The paper's Figure 1: for each class, the words that most often came out on top."""

import math
from pathlib import Path

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from slurpfood.runs.findings import MISTAKEN_FOR, WORDS_IN_A_ROW, Findings, Tally

COLUMNS = 3
INCHES_A_CLASS = 3.9, 1.2
LONGEST_NAME = 14
DARK_SHARE = 0.6  # above it, a cell is dark enough to need white text


def draw_figure(findings: Findings, title: str, path: Path) -> None:
    """Draw a small matrix for each class, shaded by each word's share; at `path`, and as PDF."""
    matrices = findings.top_words()
    columns = min(COLUMNS, len(matrices))
    rows = math.ceil(len(matrices) / columns)
    width, height = INCHES_A_CLASS
    figure = Figure((width * columns + 1.2, height * rows + 0.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for index, (label, matrix) in enumerate(matrices.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(label, loc="left", fontsize=10, weight="bold", pad=3, parse_math=False)
        axes.set(xlim=(0, WORDS_IN_A_ROW), ylim=(len(matrix), 0))
        axes.set_axis_off()
        for row, (name, tallies) in enumerate(matrix.items()):
            if index % columns == 0:
                axes.text(-0.05, row + 0.5, name, ha="right", va="center", fontsize=9)
            _draw_row(axes, row, tallies, "Oranges" if name == MISTAKEN_FOR else "Blues")
    figure.savefig(path, dpi=110)
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})


def _draw_row(axes: Axes, row: int, tallies: list[Tally], colours: str) -> None:
    axes.add_patch(Rectangle((0, row), WORDS_IN_A_ROW, 1, facecolor="0.97", edgecolor="white"))
    for column, (name, clips, share) in enumerate(tallies):
        shade = colormaps[colours](0.1 + 0.8 * share)
        axes.add_patch(Rectangle((column, row), 1, 1, facecolor=shade, edgecolor="white"))
        shown = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
        axes.text(
            column + 0.5,
            row + 0.5,
            f"{shown} {clips}",
            ha="center",
            va="center",
            fontsize=8.5,
            color="white" if share > DARK_SHARE else "black",
            parse_math=False,
        )
