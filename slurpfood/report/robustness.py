"""One test set as `slurpfood evaluate` heard it: clean, then in more and more noise."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from slurpfood.report.comparisons import Condition
from slurpfood.report.scores import ACCEPTED, INTERVALS, PAIRED, by_system
from slurpfood.report.table import Cell, Table
from slurpfood.runs.reader import grouped

SAME_NOISE = "Every system heard the same noise."


@dataclass
class Robustness:
    title: str
    steps: dict[str, Condition]  # from the clean one to the noisiest
    systems: list[str]  # the first is the baseline

    def accuracy(self) -> Table:
        return self._table("accuracy", lambda step: step.accuracy, INTERVALS)

    def details(self) -> list[Table]:
        baseline, *others = self.systems
        return [
            self._table(
                f"difference from {baseline}",
                lambda step: {system: step.difference(system, baseline) for system in others},
                PAIRED,
                signed=True,
            ),
            self._table("right and accepted", lambda step: step.right_and_accepted, ACCEPTED),
            self._table("false accepts", lambda step: step.false_accepts, INTERVALS),
            self._table("calibration error", lambda step: step.calibration_error, "Points."),
        ]

    def _table(
        self,
        subject: str,
        cells: Callable[[Condition], Mapping[str, Cell]],
        note: str,
        signed: bool = False,
    ) -> Table:
        columns = [  # a spreadsheet would take a heading of "-5 dB" for a formula
            (name if math.isinf(_snr_db(step)) else f"SNR {name}", cells(step))
            for name, step in self.steps.items()
        ]
        title = f"{self.title}: {subject}"
        return by_system(title, columns, self.systems, f"{note} {SAME_NOISE}", signed)


def robustness(conditions: list[Condition]) -> list[Robustness]:
    """A curve for each test set and each kind of noise."""

    def source(step: Condition) -> Condition:
        first = step.runs[0]
        return clean[first.folder, step.noise["added_to"]]

    clean = {(run.folder, one.test): one for one in conditions for run in one.runs}
    noisy = [one for one in conditions if one.noise]
    curves = []
    for steps in grouped(noisy, lambda step: (source(step), step.noise["digest"])):
        steps.sort(key=_snr_db, reverse=True)
        quiet = source(steps[0])
        heard = {system for step in steps for system in step.predictions}
        curves.append(
            Robustness(
                f"{quiet.title}, in {steps[0].noise['name']}",
                {"clean": quiet} | {_name(step): step for step in steps},
                [system for system in quiet.predictions if system in heard],
            )
        )
    for namesakes in grouped(curves, lambda curve: curve.title):
        for number, curve in enumerate(namesakes[1:], 2):
            curve.title += f" ({number})"
    return curves


def _snr_db(step: Condition) -> float:
    return math.inf if step.noise.get("snr_db") is None else step.noise["snr_db"]


def _name(step: Condition) -> str:
    return "rooms" if step.noise["snr_db"] is None else f"{step.noise['snr_db']:g} dB"
