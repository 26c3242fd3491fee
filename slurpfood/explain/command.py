"""`slurpfood explain` from end to end: score a run and its control, then sum them up."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from slurpfood.explain.sample import sample_of
from slurpfood.explain.settings import Settings
from slurpfood.explain.words import WILDCARD_NOTE
from slurpfood.runs.findings import Findings, explanation_file
from slurpfood_prep.errors import InputError
from slurpfood_prep.own_files import OwnFiles

NAMES_SHOWN = 5


def explain_run(run: Path, control: Path | None, settings: Settings) -> None:
    """Write each run's CSV inside it, and the figure inside `run`."""
    folders = [run, control] if control else [run]
    samples = [sample_of(folder, settings.clips, settings.seed) for folder in folders]
    if not samples[0][["test", "ID"]].equals(samples[-1][["test", "ID"]]):
        raise InputError(f"{control} is no control for {run}: their test sets differ")

    from slurpfood.explain.figure import draw_figure  # only now, so that mistakes show at once
    from slurpfood.explain.run import Explainer
    from slurpfood.training import processes

    with processes.started({"device": settings.device}) as run_options:
        explainer = Explainer(settings, run_options["device"])
        for folder, sample in zip(folders, samples, strict=True):
            method, table = explainer.explain(folder, sample)
            explainer.settings = replace(settings, method=method)  # the same for the control
            print(f"Wrote {explanation_file(folder, method)}", *_summary(table), sep="\n  ")

    figure = explanation_file(run, method).with_suffix(".png")
    findings = Findings.of_runs(run, control, method)
    with OwnFiles(run, f"figure-{method}").rewritten() as draft:  # an outdated figure goes too
        if findings:
            title = f"The most important word, in how many clips ({method})"
            draw_figure(findings, title, draft / figure.name)
    if findings:
        print(f"Wrote {figure}")
        for row in findings.stopwords():
            top, low, high = row.of_top_words
            print(
                f"  {row.group} ({row.clips} clips): stopwords are {top:.0%} of top words "
                f"(95% interval {low:.0%} to {high:.0%}), and {row.of_all_words.value:.0%} of all"
            )


def _summary(table: pd.DataFrame) -> Iterator[str]:
    clips = table.drop_duplicates(["test", "ID"])
    yield f"{len(clips)} clips, {(table['word'] != '').sum()} words"
    if len(errors := clips["completeness_error"].dropna()):
        yield f"completeness error: median {errors.median():.2%}, largest {errors.max():.1%}"
    noted = table.assign(note=table["note"].str.split("; ")).explode("note")
    for note, rows in noted[noted["note"] != ""].groupby("note"):
        names = rows["word" if note == WILDCARD_NOTE else "ID"].unique()
        shown = ", ".join(names[:NAMES_SHOWN]) + (", …" if len(names) > NAMES_SHOWN else "")
        yield f"{note}, in {rows['ID'].nunique()} of the clips: {shown}"
