"""The page's charts as PDF files, sized for a paper."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from slurpfood.report import charts
from slurpfood.report.comparisons import Comparison, Condition
from slurpfood.report.grids import Grids
from slurpfood.report.robustness import Robustness
from slurpfood.report.table import Table
from slurpfood.report.table_files import FileNames, encodable
from slurpfood.statistics import Estimate

COLUMN_INCHES = 3.3  # of a paper in two columns
COLOURS = ["#2b6cb0", "#dd5a1f", "#1a9870", "#a14fb5", "#c99700", "#d6457c", "#4fb0dc", "#80796b"]
MARKERS = "osD^vPX"
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.2,
    "savefig.bbox": "tight",
}


def save_figures(
    folder: Path,
    systems: list[str],
    comparisons: list[Comparison],
    curves: list[Robustness],
    grids: list[Grids],
) -> None:
    """Each under the title that it has on the page."""

    def figures() -> Iterator[tuple[str, Figure]]:
        for comparison in comparisons:
            yield f"{comparison.title}: accuracy", _accuracy(comparison)
        for condition in dict.fromkeys(one for each in comparisons for one in each.conditions):
            if lines := charts.learning_curves(condition):
                yield f"{condition.title}: learning curves", _learning(condition, lines, systems)
        for curve in curves:
            yield f"{curve.title}: robustness", _robustness(curve, systems)
        yield from ((table.title, _heat_map(table)) for grid in grids for table in grid.tables)

    names = FileNames()
    with matplotlib.rc_context(STYLE):
        for title, figure in figures():
            figure.savefig(folder / f"{names.of(title)}.pdf", metadata={"CreationDate": None})


def _accuracy(comparison: Comparison) -> Figure:
    systems, conditions = comparison.systems, comparison.conditions
    figure = Figure((COLUMN_INCHES, 0.3 * len(systems) + 0.2))
    axes, keys = figure.subplots(), {}
    for place, condition in enumerate(conditions):
        rows = np.array([systems.index(system) for system in condition.accuracy])
        values, margins = _in_percent(list(condition.accuracy.values()))
        keys[condition.title] = look = _look(int(condition is comparison.shifted))
        offset = 0.3 * (place - (len(conditions) - 1) / 2)
        axes.errorbar(values, rows + offset, xerr=margins, linestyle="", **look)
    axes.set_yticks(range(len(systems)), list(map(encodable, systems)))
    axes.set(ylim=(len(systems) - 0.5, -0.5), xlabel="Accuracy (%), with its 95% interval")
    axes.grid(axis="x")
    _legend(axes, keys)
    return figure


def _learning(condition: Condition, lines: list[charts.Curves], systems: list[str]) -> Figure:
    figure = Figure((2.3 * len(lines), 1.8))
    panels = figure.subplots(1, len(lines), squeeze=False, gridspec_kw={"wspace": 0.35})[0]
    keys = {name: _look(systems.index(name)) | {"marker": "."} for name in condition.predictions}
    for axes, chart in zip(panels, lines, strict=True):
        for system, points in chart.lines:
            axes.plot(*zip(*points, strict=True), markersize=2, **keys[system])
        axes.set(xlabel="Epoch", ylabel=chart.title, xticks=chart.epochs.ticks)
    _legend(panels[0], keys)
    return figure


def _robustness(curve: Robustness, systems: list[str]) -> Figure:
    figure = Figure((COLUMN_INCHES, 2.2))
    axes, keys = figure.subplots(), {}
    for system, points in charts.robustness_lines(curve).items():
        values, margins = _in_percent(list(points.values()))
        keys[system] = _look(systems.index(system))
        axes.errorbar(list(points), values, margins, elinewidth=0.7, **keys[system])
    axes.set_xticks(range(len(curve.steps)), list(curve.steps))
    axes.set(xlabel="Signal-to-noise ratio", ylabel="Accuracy (%), with its 95% interval")
    axes.grid(axis="y")
    _legend(axes, keys)
    return figure


def _heat_map(table: Table) -> Figure:
    figure = Figure((0.9 * (len(table.header) - 1), 0.5 * len(table.rows)))
    axes = figure.subplots()
    shades = [table.shades(row)[1:] for row in table.rows]
    axes.pcolor(shades, cmap="RdBu", vmin=-2, vmax=2, edgecolor="white")  # light enough for text
    for y, (_, *cells) in enumerate(table.rows):
        for x, cell in enumerate(cells):
            axes.text(
                x + 0.5, y + 0.5, "\n".join(table.parts(cell)), ha="center", va="center", size=7
            )
    axes.set_xticks(np.arange(len(table.header) - 1) + 0.5, table.header[1:])
    axes.set_yticks(np.arange(len(table.rows)) + 0.5, [str(row[0]) for row in table.rows])
    axes.invert_yaxis()
    return figure


def _look(number: int) -> dict:
    """A colour, and a marker for print in grey."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def _legend(axes: Axes, looks: dict[str, dict]) -> None:
    keys = [Line2D([], [], **look) for look in looks.values()]
    axes.legend(keys, list(map(encodable, looks)), loc="lower left", bbox_to_anchor=(0, 1))


def _in_percent(estimates: list[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """The values, and how far their intervals reach below and above them."""
    values, lows, highs = 100 * np.array(estimates).T
    return values, np.abs([values - lows, highs - values])
