"""The report: one HTML page that needs no other file, and its tables as files of their own."""

import base64
import io
import logging
import re
from pathlib import Path

import jinja2
import numpy as np
import soundfile

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.report import breakdowns, charts, scores
from slurpfood.report.comparisons import compare
from slurpfood.report.grids import grids
from slurpfood.report.runs import Run, read_runs
from slurpfood.report.systems import name_systems
from slurpfood.report.table import Cell, Table
from slurpfood.report.words import words
from slurpfood.statistics import Estimate
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import atomic_file

PAGE = "report.html"
TABLES = "report_tables"
LONGEST_FILE_NAME = 80

logger = logging.getLogger(__name__)


def write_report(folder: Path, baseline: str | None = None) -> list[Table]:
    """Report on every run under `folder`, inside it, and return the overview's tables."""
    runs, left_out = read_runs(folder)
    if not runs:
        raise InputError("\n  ".join([f"{folder} holds no finished run to report on", *left_out]))
    runs, repeats = name_systems(runs, baseline)
    left_out += repeats
    for line in left_out:
        logger.warning("Left out: %s", line)

    comparisons = compare(runs)
    systems = list(dict.fromkeys(run.system for run in runs if run.tests))
    overview = scores.overview(comparisons, systems) if comparisons else []
    table_files, players = _TableFiles(folder / TABLES), _Players()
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
        shade=_shade,
        systems=systems,
        save=table_files.save,
        players=players,
    )
    page = templates.get_template("page.html").render(
        name=folder.resolve().name,
        overview=overview,
        comparisons=comparisons,
        grids=grids(runs),
        runs=_run_table(runs, folder),
        left_out=[line.replace(f"{folder}/", "") for line in left_out],
    )
    with atomic_file(folder / PAGE) as draft:
        draft.write_text(page, "utf-8")
    return overview


class _TableFiles:
    """The folder of tables. Those of the last report are removed, and no other file."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._index, self._names = folder, folder / "index.txt", set[str]()
        earlier = self._index.read_text("utf-8").splitlines() if self._index.exists() else []
        for path in folder.iterdir():
            if path.name in earlier:
                path.unlink()
        self._index.write_text("")

    def save(self, table: Table) -> dict[str, str]:
        """Write a table's files, and return the content of each in base 64."""
        name = stem = re.sub(r"[\W_]+", "_", table.title.casefold())[:LONGEST_FILE_NAME].strip("_")
        if name in self._names:
            name = f"{stem}-{len(self._names)}"
        self._names.add(name)
        paths = table.save(self._folder, name)
        with self._index.open("a", encoding="utf-8") as index:
            index.writelines(f"{path.name}\n" for path in paths)
        return {path.name: base64.b64encode(path.read_bytes()).decode() for path in paths}


class _Players:
    """The recordings in the page, each stored once as MP3, which every browser plays."""

    def __init__(self) -> None:
        self.clips: list[str] = []
        self._numbers: dict[tuple[str, ...], int | None] = {}

    def number(self, files: tuple[str, ...]) -> int | None:
        """Where the files, one after the other, are in `clips`. None if they are out of reach."""
        if files not in self._numbers:
            try:
                samples = np.concatenate([load_audio(file) for file in files])
            except InputError:
                return None
            mp3 = io.BytesIO()
            soundfile.write(mp3, samples, SAMPLE_RATE, format="MP3", compression_level=0.7)
            self._numbers[files] = len(self.clips)
            self.clips.append(base64.b64encode(mp3.getvalue()).decode())
        return self._numbers[files]


def _shade(table: Table, row: list[Cell]) -> list[float]:
    """How strongly to colour each cell, up to 1. A difference that may be nothing gets none."""
    if table.style == "counts":
        total = sum(cell for cell in row if isinstance(cell, int))
        return [(cell / total) ** 0.5 if isinstance(cell, int) else 0 for cell in row]
    if table.style == "shares":
        return [cell.value**2 if isinstance(cell, Estimate) else 0 for cell in row]
    if table.style == "differences":
        return [0.3 * (isinstance(cell, Estimate) and cell.low * cell.high > 0) for cell in row]
    return [0] * len(row)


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
