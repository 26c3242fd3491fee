"""`slurpfood report` and `slurpfood score`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(help="Holds finished runs, at any depth.")],
    baseline: Annotated[
        str | None,
        typer.Option(
            help="The system to compare with. By default, a sweep's first, or the plainest."
        ),
    ] = None,
) -> None:
    """Write one HTML page of tables and plots about the runs in a folder."""
    from slurpfood.report.page import FIGURES, PAGE, TABLES, write_report

    for table in write_report(folder, baseline):
        print(table.as_text(), end="\n\n")
    print(f"For the 95% intervals and the rest, open {folder / PAGE}")
    print(f"Its tables are in {folder / TABLES}, and its figures in {folder / FIGURES}")


def score(
    predictions: Annotated[
        Path,
        typer.Argument(help="A CSV of ID and prediction, predict's output, or SLURP's JSON lines."),
    ],
    manifest: Annotated[
        Path, typer.Argument(help="The true labels: a manifest, or a labelled folder.")
    ],
    target: Annotated[
        str | None, typer.Option(help="The label column, or a+b. By default, the one they name.")
    ] = None,
    report_folder: Annotated[
        Path | None, typer.Option("--report_folder", help="Add them to the runs in this folder.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(help="Their name in the report. By default, the file's.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Tells apart several runs of one system.")] = 1,
) -> None:
    """Score the predictions of any toolkit, and add them to a report."""
    from slurpfood.evaluation.external import ExternalPredictions

    external = ExternalPredictions(predictions, manifest, target)
    if report_folder:
        external.add_to(report_folder, system or predictions.stem, seed)
    print(json.dumps({"target": external.target, **external.score}))
