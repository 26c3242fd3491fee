"""What a system listens to: the tables of `slurpfood explain`'s findings."""

import logging
from dataclasses import dataclass

from slurpfood.report.comparisons import Comparison
from slurpfood.report.table import Cell, Table
from slurpfood.runs.findings import Example, Findings
from slurpfood.runs.reader import audio_of
from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)


@dataclass
class Words:
    findings: Findings
    top_words: Table  # the page draws it as the paper's Figure 1
    stopwords: Table
    examples: list[tuple[Example, tuple[str, ...]]]  # each with its audio files


def words(comparison: Comparison, system: str) -> Words | None:
    """The findings for the first of a system's runs that has been explained, if any has."""
    controls = comparison.control.runs_of(system) if comparison.control else []
    for run in comparison.shifted.runs_of(system):
        twins = (other.folder for other in controls if other is not run and other.seed == run.seed)
        try:
            findings = Findings.of_runs(run.folder, next(twins, None))
        except InputError as error:
            logger.warning("Left out: %s", error)
            continue
        if findings:
            title = f"{comparison.title}, {system}"
            examples = [
                (one, audio_of(run.tests[one.test].manifest.loc[one.ID]))
                for one in findings.examples()
                if one.test in run.tests and one.ID in run.tests[one.test].manifest.index
            ]
            return Words(
                findings, _top_words(findings, title), _stopwords(findings, title), examples
            )
    return None


def _top_words(findings: Findings, title: str) -> Table:
    rows: list[list[Cell]] = [
        [label, group, *tally]
        for label, groups in findings.top_words().items()
        for group, tallies in groups.items()
        for tally in tallies
    ]
    header = ["Class", "Answers", "Word", "Clips", "Share"]
    occluded = sum(clips["occluded"].sum() for clips in findings.groups.values())
    note = f"Method: {findings.method}."
    if occluded:
        note += f" Gradients would mislead in {occluded} clips, which were scored by occlusion."
    return Table(f"{title}: top words", header, rows, note)


def _stopwords(findings: Findings, title: str) -> Table:
    return Table(
        f"{title}: share of stopwords",
        ["Answers", "Clips", "Of top words", "Of all words", "Difference", "Of speaking time"],
        [list(row) for row in findings.stopwords()],
        "Percent, with 95% intervals over sentences. Below zero, the difference says that "
        "stopwords come first less often than they are said.",
    )
