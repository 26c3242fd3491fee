"""The tables that answer the main question: how good, how large a gap, and is it better?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from slurpfood.report import paper
from slurpfood.report.comparisons import Comparison, Condition
from slurpfood.report.table import Cell, Table
from slurpfood.statistics import Estimate, macro_f1

INTERVALS = "Percent, with 95% intervals over sentences and seeds."
PAIRED = "Points, paired by sentence, with 95% intervals over sentences and seeds."
DEV = "Percent, on dev sets that are like training and not the test. Choose settings by these."
ACCEPTED = f"A right answer that the system would refuse counts as a miss. {INTERVALS}"
FALSE_ACCEPTS = f"Answers to rows whose label the system lacks, which it should refuse. {INTERVALS}"
GAP = "Control minus shifted: smaller is better."
SLU_F1 = "An F1 of entities, in which a filler that is nearly right earns part of the credit."

Column = tuple[str, Mapping[str, Cell]]  # a heading, and a cell for each system that has one


def overview(comparisons: list[Comparison], systems: list[str]) -> list[Table]:
    """Every system on every split, in the shape of the paper's Table 2."""
    conditions = list(dict.fromkeys(one for each in comparisons for one in each.conditions))
    baseline, *others = systems
    accuracies = [(one.title, one.accuracy | paper.figures(one)) for one in conditions]
    gaps = [(one.title, _gaps(one)) for one in comparisons if one.control]
    differences = [
        (one.title, {system: one.difference(system, baseline) for system in others})
        for one in conditions
    ]
    on_dev = [(one.title, _dev_accuracies(one.shifted)) for one in comparisons]
    accepted = [(one.title, one.right_and_accepted) for one in conditions]
    strays = [(one.title, one.false_accepts) for one in conditions if one.false_accepts]
    tables = [
        by_system("Accuracy", accuracies, systems, INTERVALS),
        by_system("Gap", gaps, systems, f"{GAP} {PAIRED}"),
        by_system(f"Difference from {baseline}", differences, others, PAIRED, signed=True),
        *_slu_f1_overview(comparisons, conditions, systems),
        by_system("Right and accepted", accepted, systems, ACCEPTED),
        by_system("False accepts", strays, systems, FALSE_ACCEPTS),
        by_system("Dev accuracy", on_dev, systems, DEV),
    ]
    return [table for table in tables if table.rows]


def _slu_f1_overview(
    comparisons: list[Comparison], conditions: list[Condition], systems: list[str]
) -> list[Table]:
    scores = [(one.title, one.slu_f1) for one in conditions if one.slu_f1]
    gaps = [(one.title, own) for one in comparisons if (own := _slu_f1_gaps(one))]
    return [
        by_system("SLU-F1", scores, systems, f"{SLU_F1} {INTERVALS}"),
        by_system("SLU-F1 gap", gaps, systems, f"{GAP} {PAIRED}"),
    ]


def scores(comparison: Comparison) -> Table:
    """Micro and macro F1 under the control and the shift, and the gap between them."""
    conditions = comparison.conditions
    columns: list[Column] = [(one.title, one.accuracy | paper.figures(one)) for one in conditions]
    if comparison.control:
        columns.append(("Gap", _gaps(comparison)))
    for one in conditions:
        means = {
            system: float(np.mean([macro_f1(one.labels, seed["prediction"]) for seed in seeds]))
            for system, seeds in one.predictions.items()
        }
        columns.append((f"Macro F1, {one.title}", means))
    columns.append(("Dev", _dev_accuracies(comparison.shifted)))
    columns.append(("Seeds", {system: _seeds(comparison, system) for system in comparison.systems}))
    note = (
        f"{INTERVALS} Accuracy is also micro F1. Macro F1 counts a class that is predicted but "
        f"never true as 0. Dev is the accuracy on {comparison.title}'s dev set, to choose by."
    )
    return by_system(f"{comparison.title}: scores", columns, comparison.systems, note)


def entities(comparison: Comparison) -> Table:
    """SLU-F1, its gap, and each tagger's difference from the first."""
    conditions = comparison.conditions
    columns: list[Column] = [(f"SLU-F1, {one.title}", one.slu_f1) for one in conditions]
    columns.append(("Gap", _slu_f1_gaps(comparison)))
    first, *others = [s for s in comparison.systems if s in comparison.shifted.slu_f1] or [""]
    ahead = {system: comparison.shifted.slu_f1_difference(system, first) for system in others}
    columns.append((f"Above {first}, on {comparison.title}", ahead))
    columns = [(heading, cells) for heading, cells in columns if cells]
    title = f"{comparison.title}: entities"
    return by_system(title, columns, comparison.systems, f"{SLU_F1} {INTERVALS}")


def heads(comparison: Comparison) -> Table:
    """The accuracy of each part of the answer, for systems with several heads."""
    columns = [
        (f"{head}: {one.title}", accuracies)
        for one in comparison.conditions
        for head, accuracies in one.by_head.items()
    ]
    return by_system(f"{comparison.title}: heads", columns, comparison.systems, INTERVALS)


def confidence(comparison: Comparison) -> Table:
    """How far confidence and refusals can be trusted, which a shift changes too."""
    conditions = comparison.conditions
    columns: list[Column] = [
        *((f"Calibration error, {one.title}", one.calibration_error) for one in conditions),
        *((f"Right and accepted, {one.title}", one.right_and_accepted) for one in conditions),
        *((f"False accepts, {one.title}", one.false_accepts) for one in conditions),
    ]
    columns = [(heading, cells) for heading, cells in columns if cells]
    note = f"Calibration error is how many points confidence is from accuracy. {INTERVALS}"
    return by_system(f"{comparison.title}: confidence", columns, comparison.systems, note)


def differences(comparison: Comparison) -> Table:
    """Each system against the baseline, with what the interval allows one to say."""
    baseline, *others = comparison.systems
    columns: list[Column] = [
        (one.title, {system: one.difference(system, baseline) for system in others})
        for one in comparison.conditions
    ]
    if comparison.control:
        columns.append(("Gap", {s: comparison.gap_difference(s, baseline) for s in others}))
    verdicts = {system: _verdict(comparison, system, baseline) for system in others}
    columns.append((f"On {comparison.title}", verdicts))
    title = f"{comparison.title}: differences"
    return by_system(title, columns, others, f"From {baseline}. {PAIRED}", signed=True)


def _gaps(comparison: Comparison) -> dict[str, Estimate | float | None]:
    assert comparison.control
    ours = {system: comparison.gap(system) for system in comparison.systems}
    return {**ours, **paper.gaps(comparison.control, comparison.shifted)}


def _slu_f1_gaps(comparison: Comparison) -> dict[str, Estimate]:
    return {system: gap for system in comparison.systems if (gap := comparison.slu_f1_gap(system))}


def _dev_accuracies(condition: Condition) -> dict[str, float]:
    """The mean over seeds at the epoch that was tested: what to choose settings by."""
    best = [
        (run.system, epoch["dev_accuracy"])
        for run in condition.runs
        for epoch in run.results.get("history", [])
        if epoch["epoch"] == run.results.get("best_epoch")
    ]
    return pd.DataFrame(best, columns=["system", "dev"]).groupby("system")["dev"].mean().to_dict()


def _seeds(comparison: Comparison, system: str) -> int:
    """The fewest seeds behind any of the system's scores."""
    return min(len(one.correct[system]) for one in comparison.conditions if system in one.correct)


def _verdict(comparison: Comparison, system: str, baseline: str) -> str | None:
    difference = comparison.shifted.difference(system, baseline)
    if difference is None:
        return None
    if difference.low <= 0 <= difference.high:
        return "no clear difference"
    one_seed = min(len(comparison.shifted.correct[name]) for name in (system, baseline)) == 1
    return ("better" if difference.low > 0 else "worse") + (", on one seed" if one_seed else "")


def by_system(
    title: str, columns: Sequence[Column], systems: list[str], note: str, signed: bool = False
) -> Table:
    def rows_of(names: list[str]) -> list[list[Cell]]:
        rows: list[list[Cell]] = [[name, *(c.get(name) for _, c in columns)] for name in names]
        return [row for row in rows if any(cell is not None for cell in row[1:])]

    quoted = rows_of(paper.SYSTEMS)
    return Table(
        title,
        ["System", *(heading for heading, _ in columns)],
        rows_of(systems) + quoted,
        f"{note} {paper.NOTE}" if quoted else note,
        style="differences" if signed else "plain",
        paper_rows=len(quoted),
    )
