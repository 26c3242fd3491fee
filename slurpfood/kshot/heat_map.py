"""A grid's cells as a picture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

CELL_INCHES = (1.0, 0.7)
DARK_FROM = 0.6  # how far up the colour scale the text turns white


def draw_heat_map(cells: Sequence[Mapping[str, Any]], title: str) -> Figure:
    """Each of `results.json`'s cells with its mean, its interval and its best draw, in percent."""
    means = 100 * pd.DataFrame(cells).pivot(index="speakers", columns="shots", values="accuracy")
    rows, columns = means.shape
    size = max(CELL_INCHES[0] * columns + 1, 5), CELL_INCHES[1] * rows + 1.3
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(means.astype(float), cmap="Blues", vmax=100, aspect="auto")
    for cell in cells:
        text, colour = "too few\nrecordings", "grey"
        if cell["accuracy"] is not None:
            mean, low, high, best = (
                100 * x for x in (cell["accuracy"], *cell["ci95"], cell["best"])
            )
            text = f"$\\bf{{{mean:.1f}}}$\n{low:.0f} to {high:.0f}\nbest {best:.1f}"
            colour = "white" if np.greater(image.norm(mean), DARK_FROM) else "black"
        place = means.columns.get_loc(cell["shots"]), means.index.get_loc(cell["speakers"])
        axes.text(*place, text, color=colour, ha="center", va="center", fontsize=8)
    axes.set_xticks(range(columns), means.columns)
    axes.set_yticks(range(rows), means.index)
    axes.set(xlabel="Recordings of each intent by each speaker (k)", ylabel="Speakers (S)")
    axes.set_title(f"{title}\nMean accuracy, its 95% interval, the best draw", parse_math=False)
    return figure
