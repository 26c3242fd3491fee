"""What the charts show, and where. The template draws them as SVG, and `figure_files.py` as PDF."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from slurpfood.report.comparisons import Condition
from slurpfood.report.robustness import Robustness
from slurpfood.statistics import Estimate

MOST_TICKS = 6
DODGE = 0.25  # of a step: lines are spread this far apart, so that their intervals show


class Axis:
    """Round ticks that span some values.

    >>> Axis([52.7, 85.6]).ticks
    [50, 60, 70, 80, 90]
    """

    def __init__(self, values: list[float], least_step: float = 1) -> None:
        rough = max((max(values) - min(values)) / (MOST_TICKS - 1), least_step)
        power = 10 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        first, last = math.floor(min(values) / step), math.ceil(max(values) / step)
        first = min(first, last - 1)
        self.ticks = [round(step * count, 6) for count in range(first, last + 1)]

    def place(self, value: float, start: float, end: float) -> float:
        """The coordinate of a value, when the axis is drawn from `start` to `end`."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


@dataclass
class Curves:
    title: str
    lines: list[tuple[str, list[tuple[int, float]]]]  # a system, and one run's value by epoch
    epochs: Axis
    values: Axis


def score_axis(conditions: Iterable[Condition]) -> Axis:
    estimates = [e for condition in conditions for e in condition.accuracy.values()]
    return Axis([100 * number for estimate in estimates for number in estimate])


def robustness_lines(curve: Robustness) -> dict[str, dict[float, Estimate]]:
    """Each system's accuracies by their place along the curve, where the steps are 0, 1, 2."""
    count = len(curve.systems)
    return {
        system: {
            place + DODGE * (number - (count - 1) / 2) / count: step.accuracy[system]
            for place, step in enumerate(curve.steps.values())
            if system in step.accuracy
        }
        for number, system in enumerate(curve.systems)
    }


def learning_curves(condition: Condition) -> list[Curves]:
    charts = []
    for key, title, scale in [
        ("dev_accuracy", "Dev accuracy", 100),
        ("dev_loss", "Dev loss", 1),
        ("train_loss", "Training loss", 1),
    ]:
        lines = []
        for run in condition.runs:
            history = [e for e in run.results.get("history", []) if math.isfinite(e[key])]
            lines.append((run.system, [(e["epoch"], scale * e[key]) for e in history]))
        if points := [point for _, line in lines for point in line]:
            epochs, values = map(list, zip(*points, strict=True))
            charts.append(Curves(title, lines, Axis(epochs), Axis(values, least_step=0.01)))
    return charts
