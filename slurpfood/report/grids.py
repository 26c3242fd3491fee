"""K-shot heat maps: each system's grid, and its difference from the baseline's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from slurpfood.report.table import Cell, Table
from slurpfood.runs.reader import Run, grouped
from slurpfood.statistics import Estimate, accuracy_interval, difference_interval

AXES = "S speakers with k recordings of each intent."
INTERVALS = "with 95% intervals over test speakers and draws."

GridCell = tuple[int, int]  # speakers, shots


@dataclass
class Grids:
    """The heat maps of one test set."""

    title: str
    test_speakers: list[str]
    tables: list[Table]


def grids(runs: list[Run]) -> list[Grids]:
    k_shot_runs = [run for run in runs if run.draws is not None and len(run.draws)]
    return [_grids_of(group) for group in grouped(k_shot_runs, lambda run: run.test_sets)]


def _grids_of(runs: list[Run]) -> Grids:
    corpus = runs[0].results["corpus"]
    title = f"{corpus['name']}, {len(corpus['intents'])} intents"
    answers = {}
    for seeds in grouped(runs, lambda run: run.system):
        answers[seeds[0].system], speakers = _answers_by_cell(seeds)

    tables = []
    for system, cells in answers.items():
        accuracies = {
            cell: accuracy_interval(correct, speakers, distinct_rows=True)
            for cell, correct in cells.items()
        }
        note = f"{AXES} Mean accuracy in percent, {INTERVALS}"
        tables.append(Table(f"{title}: {system}", *_grid(accuracies), note, "shares"))
    (baseline, baseline_cells), *others = answers.items()
    for system, cells in others:
        differences = {
            cell: difference_interval(
                cells[cell], baseline_cells[cell], speakers, distinct_rows=True
            )
            for cell in cells.keys() & baseline_cells.keys()
        }
        if differences:
            name = f"{title}: {system} minus {baseline}"
            note = f"{AXES} Points, paired by test speaker, {INTERVALS}"
            tables.append(Table(name, *_grid(differences), note, "differences"))
    return Grids(title, corpus["test_speakers"], tables)


def _answers_by_cell(seeds: list[Run]) -> tuple[dict[GridCell, np.ndarray], np.ndarray]:
    """Each cell's right answers as [draws, clips], and the speaker of each clip.

    Only a speaker's count matters to the statistics, so her right answers are put first.
    """
    draws = pd.concat([run.draws for run in seeds], keys=range(len(seeds)), names=["seed"])
    clips = draws.groupby("test_speaker")["n"].first().to_numpy()
    speakers = np.repeat(np.arange(len(clips)), clips)
    position = np.concatenate([np.arange(count) for count in clips])
    counts = draws.pivot_table("correct", ["speakers", "shots", "seed", "repeat"], "test_speaker")
    cells = counts.groupby(["speakers", "shots"])
    return {cell: position < rows.to_numpy()[:, speakers] for cell, rows in cells}, speakers


def _grid(cells: dict[GridCell, Estimate]) -> tuple[list[str], list[list[Cell]]]:
    speakers, shots = (sorted(set(axis)) for axis in zip(*cells, strict=True))
    return (
        ["Speakers", *(f"k = {k}" for k in shots)],
        [[f"S = {s}", *(cells.get((s, k)) for k in shots)] for s in speakers],
    )
