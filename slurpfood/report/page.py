"""The report: one HTML page that needs no other file, with its tables and figures as files too."""

import logging
from pathlib import Path

import jinja2

from slurpfood.report import breakdowns, charts, scores
from slurpfood.report.audio_clips import AudioClips
from slurpfood.report.comparisons import compare, conditions_of
from slurpfood.report.figure_files import save_figures
from slurpfood.report.grids import grids
from slurpfood.report.robustness import robustness
from slurpfood.report.systems import name_systems
from slurpfood.report.table import Cell, Table
from slurpfood.report.table_files import TableFiles
from slurpfood.report.words import words
from slurpfood.runs.reader import Run, read_runs
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import write_text
from slurpfood_prep.own_files import OwnFiles

PAGE = "report.html"
TABLES, FIGURES = "report_tables", "report_figures"
TABLE_LIST = "index.txt"  # where a report with no ledger named its tables

logger = logging.getLogger(__name__)


def write_report(folder: Path, baseline: str | None = None) -> list[Table]:
    """Report on every run under `folder`, inside it, and return the main tables."""
    runs, left_out = read_runs(folder)
    if not runs:
        raise InputError("\n  ".join([f"{folder} holds no finished run to report on", *left_out]))
    runs, repeats = name_systems(runs, baseline)
    left_out += repeats
    for line in left_out:
        logger.warning("Left out: %s", line)

    systems = list(dict.fromkeys(run.system for run in runs if run.tests))
    conditions, heat_maps = conditions_of(runs), grids(runs)
    comparisons, curves = compare(conditions, systems), robustness(conditions)
    overview = scores.overview(comparisons, systems) if comparisons else []
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("slurpfood.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        scores=scores,
        breakdowns=breakdowns,
        charts=charts,
        words=words,
        systems=systems,
        audio=AudioClips(),
    )
    with OwnFiles(folder, "report").rewritten() as draft, _own_tables(folder).rewritten() as tables:
        templates.globals["save"] = TableFiles(tables).save
        page = templates.get_template("page.html").render(
            name=folder.resolve().name,
            overview=overview,
            comparisons=comparisons,
            curves=curves,
            grids=heat_maps,
            runs=_run_table(runs, folder),
            left_out=[line.replace(f"{folder}/", "") for line in left_out],
        )
        write_text(page, draft / PAGE)
    with OwnFiles(folder / FIGURES, "figures").rewritten() as draft:
        save_figures(draft, systems, comparisons, curves, heat_maps)
    return overview + [curve.accuracy() for curve in curves]


def _own_tables(folder: Path) -> OwnFiles:
    listed = folder / TABLES / TABLE_LIST
    names = [TABLE_LIST, *listed.read_text("utf-8").splitlines()] if listed.is_file() else []
    return OwnFiles(folder / TABLES, "tables", unrecorded=dict.fromkeys(names, ""))


def _run_table(runs: list[Run], root: Path) -> Table:
    rows: list[list[Cell]] = [
        [
            run.folder.relative_to(root).as_posix(),
            run.system,
            str(run.settings.get("encoder_source", "")),
            run.seed,
            run.results.get("best_epoch"),
        ]
        for run in sorted(runs, key=lambda run: run.folder)
    ]
    return Table("Runs", ["Folder", "System", "Encoder", "Seed", "Best epoch"], rows)
