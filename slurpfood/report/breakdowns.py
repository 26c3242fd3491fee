"""Where the errors are: by class, by held-out intent, by confusion and one by one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from slurpfood.report.comparisons import Comparison, Condition
from slurpfood.report.scores import INTERVALS
from slurpfood.report.table import Cell, Table
from slurpfood.runs.reader import audio_of, intents_of
from slurpfood.statistics import NO_ANSWER, accuracy_interval
from slurpfood_prep.manifest import SECOND

MISTAKES_SHOWN = 5
MOST_CLASSES_IN_A_MATRIX = 100  # beyond this, confusions are listed


@dataclass
class Mistakes:
    table: Table
    recordings: list[tuple[str, ...]]  # the audio files of each row


def by_class(condition: Condition) -> Table:
    title = f"{condition.title}: accuracy by {condition.target}"
    return _accuracy_by(condition, condition.labels, set(condition.labels), title, "Class")


def by_held_out_intent(comparison: Comparison, condition: Condition) -> Table | None:
    """Accuracy on the test intents (or pairs of them) that the shifted runs never trained on."""
    trained = [run.train.intents for run in comparison.shifted.runs if run.train.intents]
    if not trained or "intent" not in condition.manifest:
        return None
    intents = intents_of(condition.manifest).to_numpy(object)
    held_out = set(intents).difference(*trained)
    title = f"{condition.title}: accuracy by held-out intent"
    return _accuracy_by(condition, intents, held_out, title, "Intent") if held_out else None


def confusion(condition: Condition, system: str) -> Table:
    answers = pd.concat(condition.predictions[system])
    true_classes = sorted(set(condition.labels))
    classes = true_classes + sorted(set(answers["prediction"].unique()) - set(true_classes))
    counts = answers.value_counts(["label", "prediction"]).to_dict()
    title, note = f"{condition.title}: confusions of {system}", "Counts are summed over seeds."
    if len(classes) > MOST_CLASSES_IN_A_MATRIX:
        rows: list[list[Cell]] = [
            [true, _shown(said), count] for (true, said), count in counts.items() if true != said
        ]
        return Table(title, ["True class", "Prediction", "Count"], rows, note)
    return Table(
        title,
        ["True class", *map(_shown, classes)],
        [[true, *(counts.get((true, said), 0) for said in classes)] for true in true_classes],
        f"Columns are predictions. {note}",
        style="counts",
    )


def mistakes(condition: Condition, system: str) -> Mistakes:
    """The wrong answers given with most confidence, one for each sentence."""
    seeds = condition.predictions[system]
    answers = pd.concat(seed.assign(row=range(len(seed))) for seed in seeds)
    wrong = answers[answers["label"] != answers["prediction"]]
    wrong = wrong.sort_values("confidence", ascending=False, kind="stable")
    sentences = pd.DataFrame(condition.sentences[wrong["row"]])
    rows: list[list[Cell]] = []
    recordings = []
    for name, answer in wrong[~sentences.duplicated().to_numpy()][:MISTAKES_SHOWN].iterrows():
        row = condition.manifest.iloc[answer["row"]]
        said = " + ".join(row[key] for key in ("transcript", "transcript" + SECOND) if key in row)
        confidence = None if pd.isna(answer["confidence"]) else float(answer["confidence"])
        rows.append([said, answer["label"], _shown(answer["prediction"]), confidence, str(name)])
        recordings.append(audio_of(row))
    header = ["Transcript", "True class", "Prediction", "Confidence", "ID"]
    title = f"{condition.title}: most confident mistakes of {system}"
    return Mistakes(Table(title, header, rows), recordings)


def _shown(prediction: str) -> str:
    return "(no answer)" if prediction == NO_ANSWER else prediction


def _accuracy_by(
    condition: Condition, name_of_row: np.ndarray, names: set[str], title: str, heading: str
) -> Table:
    rows: list[list[Cell]] = []
    rows_of = pd.Series(name_of_row).groupby(name_of_row).indices
    for name in sorted(names):
        chosen = rows_of[name]
        sentences = condition.sentences[chosen]
        cells = [accuracy_interval(c[:, chosen], sentences) for c in condition.correct.values()]
        rows.append([name, len(chosen), *cells])
    return Table(title, [heading, "Rows", *condition.correct], rows, INTERVALS, style="shares")
