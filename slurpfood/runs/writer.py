"""Writes a run's results, whoever made them. `reader.py` reads them back.

An earlier run's files stay until all the new ones are written, and `results.json` comes last, as
it marks the end. Whatever else belongs to the run is written inside the `with` block.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood.runs.folder import DRAWS, FORMAT, PREDICTIONS, RESULTS
from slurpfood_prep.files import atomic_file, write_json
from slurpfood_prep.own_files import OwnFiles
from slurpfood_prep.tables import write_table


@contextmanager
def writing_tests(
    folder: Path, predictions: Mapping[str, pd.DataFrame], results: Mapping[str, Any]
) -> Iterator[None]:
    """A run that took tests. `results["tests"]` has the `scores_of` each one's predictions."""
    with _writing(folder, "predictions", results) as drafts:
        for test, table in predictions.items():
            write_table(table, drafts / PREDICTIONS.format(test))
        yield


@contextmanager
def writing_grid(folder: Path, draws: pd.DataFrame, results: Mapping[str, Any]) -> Iterator[Path]:
    """A k-shot run. Yields a folder for its other tables and figures."""
    with _writing(folder, "tables", results) as drafts:
        write_table(draws, drafts / DRAWS)
        yield drafts


def score_lines(results: Mapping[str, Any]) -> list[str]:
    """Each test's scores, for a terminal or a model card."""
    lines = []
    for name, test in results["tests"].items():
        (low, high), kind = test["ci95"], results.get("inputs", {}).get(name, "audio")
        line = f"{name}: accuracy {test['accuracy']:.1%} "
        line += f"(95% interval {low:.1%} to {high:.1%}, {test['n']} examples)"
        line += "" if kind == "audio" else f", from {kind}"
        beside = [f"{head} {own['accuracy']:.1%}" for head, own in test.get("heads", {}).items()]
        if f1 := test.get("slu_f1"):
            beside.append("SLU-F1 {:.1%} ({:.1%} to {:.1%})".format(f1["value"], *f1["ci95"]))
        if kept := test.get("right_and_accepted"):
            beside.append(f"right and accepted {kept['share']:.1%}")
        if test.get("calibration_error") is not None:
            beside.append(f"calibration error {test['calibration_error']:.1%}")
        if strays := test.get("false_accepts"):
            beside.append(f"false accepts {strays['share']:.1%} of {strays['n']}")
        lines.append("; ".join([line, *beside]))
    return lines


@contextmanager
def _writing(folder: Path, product: str, results: Mapping[str, Any]) -> Iterator[Path]:
    with atomic_file(folder / RESULTS) as draft, OwnFiles(folder, product).rewritten() as drafts:
        write_json({"format": FORMAT, **results}, draft)
        yield drafts
