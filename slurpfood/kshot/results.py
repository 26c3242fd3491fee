"""A finished grid's files: its cells with their intervals, a table and a heat map."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slurpfood.config.experiment import Experiment
from slurpfood.kshot.draws import Draw
from slurpfood.kshot.grid import Grid, Hits
from slurpfood.kshot.heat_map import draw_heat_map
from slurpfood.runs.provenance import provenance
from slurpfood.runs.writer import writing_grid
from slurpfood.statistics import accuracy_interval

logger = logging.getLogger(__name__)

Cell = dict[str, Any]


def write_results(folder: Path, experiment: Experiment, grid: Grid, hits: Hits) -> None:
    """Write every file, `results.json` last, and log the table."""
    settings = experiment.settings
    corpus_name = settings["corpus"]
    if corpus_name == "own":
        corpus_name = Path(str(settings["data_folder"])).resolve().name
    clips = grid.subsets.test.groupby("speaker").size().to_dict()
    cells = [_cell(*cell, grid, hits, clips) for cell in grid.reasons]
    table = _markdown(cells, grid.repeats)
    corpus = {"name": corpus_name, "intents": sorted(set(grid.subsets.train["intent"]))}
    for name, rows in grid.subsets._asdict().items():
        corpus[f"{name}_speakers"] = sorted(set(rows["speaker"]))
    about = {"recipe": experiment.recipe, "experiment": experiment.name, "settings": settings}
    results = {**about, "corpus": corpus, "cells": cells, "unusable": grid.unusable, **provenance()}
    with writing_grid(folder, _speakers_table(hits, clips), results) as drafts:
        (drafts / "table.md").write_text(table, "utf-8")
        heat_map = draw_heat_map(cells, f"{corpus_name}: {settings['encoder']}")
        heat_map.savefig(drafts / "heat_map.png")
    logger.info("%s\nResults are in %s", table, folder)


def _cell(speakers: int, shots: int, grid: Grid, hits: Hits, clips: dict[str, int]) -> Cell:
    reason = grid.reasons[speakers, shots]
    cell = {"speakers": speakers, "shots": shots, "reason": reason}
    if reason:
        return cell | {"accuracy": None, "ci95": None, "best": None, "repeats": 0}
    # Only a speaker's count matters to the interval, so her right answers are put first.
    correct = np.array(
        [
            [clip < counts[name] for name, total in clips.items() for clip in range(total)]
            for counts in (hits[Draw(speakers, shots, repeat)] for repeat in range(grid.repeats))
        ]
    )
    speaker_of_clip = np.repeat(list(clips), list(clips.values()))
    mean, low, high = accuracy_interval(correct, speaker_of_clip, distinct_rows=True)
    best = float(correct.mean(axis=1).max())
    return cell | {"accuracy": mean, "ci95": [low, high], "best": best, "repeats": grid.repeats}


def _speakers_table(hits: Hits, clips: dict[str, int]) -> pd.DataFrame:
    rows = [(*draw, name, hit[name], clips[name]) for draw, hit in hits.items() for name in clips]
    return pd.DataFrame(rows, columns=[*Draw._fields, "test_speaker", "correct", "n"])


def _markdown(cells: list[Cell], repeats: int) -> str:
    lines = [
        f"| Speakers | Shots | Mean accuracy | 95% interval | Best of {repeats} |",
        "| --- | --- | --- | --- | --- |",
    ]
    for cell in cells:
        if not cell["reason"]:
            low, high = cell["ci95"]
            figures = f"{cell['accuracy']:.1%} | {low:.1%} to {high:.1%} | {cell['best']:.1%}"
            lines.append(f"| {cell['speakers']} | {cell['shots']} | {figures} |")
    if reasons := dict.fromkeys(f"- {cell['reason']}" for cell in cells if cell["reason"]):
        lines += ["", "The other cells are empty, as there are too few:", "", *reasons]
    return "\n".join(lines) + "\n"
