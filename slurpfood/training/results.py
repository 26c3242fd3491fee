"""What a finished run leaves: its predictions, its model and results.json."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from slurpfood.models.folder import holds_model
from slurpfood.models.intent import IntentModel
from slurpfood.paths import RESULTS
from slurpfood.runs.folder import MODEL, PREDICTIONS
from slurpfood.runs.provenance import provenance
from slurpfood.statistics import NO_ANSWER, score
from slurpfood.training.progress import Progress
from slurpfood_prep import unusable
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import atomic_file, read_json, write_json
from slurpfood_prep.own_files import OwnFiles
from slurpfood_prep.splits import Split
from slurpfood_prep.tables import write_table

logger = logging.getLogger(__name__)

FORMAT = 1
NOT_HEARD = {"transcripts": ", from transcripts", "hypotheses": ", from a table of hypotheses"}

MODEL_CARD = """\
# Spoken intent model: {experiment}

Trained with slurpfood {version} to predict `{target}`, from the `{encoder}` encoder ({source}).
The licences of that encoder and of the training data apply to it.

    slurpfood predict THIS_FOLDER recording.wav

It always answers with one of its labels, even for speech that means none of them. Its scores
hold for speech like its test sets:

{scores}

Labels: {labels}
"""


def write_results(
    folder: Path,
    model: IntentModel,
    tests: Split,
    scores: Mapping[str, tuple[pd.Series, Tensor]],
    progress: Progress,
    about: Mapping[str, Any],
) -> None:
    """Write everything from each test set's `scores`, given with the IDs of the rows that have one.

    An earlier run's files stay until all are written. results.json is last: it marks the end.
    """
    tables = {name: _predictions(model, tests[name], *scores[name]) for name in scores}
    last = progress.history[-1]
    results = {
        "format": FORMAT,
        "tests": {
            name: score(tests[name], table["label"], table["prediction"])
            for name, table in tables.items()
        },
        "train_audio_seconds_per_second": last["audio_seconds"] / last["seconds"],
        "best_epoch": progress.best_epoch,
        **about,
        **provenance(),
        "history": progress.history,
    }
    predictions = OwnFiles(folder, "predictions")
    with atomic_file(folder / RESULTS) as results_draft, predictions.rewritten() as drafts:
        write_json(results, results_draft)
        for name, table in tables.items():
            write_table(table, drafts / PREDICTIONS.format(name))
        model.save(folder / MODEL, _model_card(model, results))


def earlier_results(folder: Path) -> dict[str, Any] | None:
    """The folder's results, unless they are missing or damaged."""
    try:
        return read_json(folder / RESULTS)
    except InputError:
        return None


def is_finished(folder: Path, epochs: int) -> bool:
    """Whether the folder has results for this `number_of_epochs`, and all that goes with them."""
    results = earlier_results(folder)
    return (
        results is not None
        and results["settings"]["number_of_epochs"] == epochs
        and all((folder / PREDICTIONS.format(name)).is_file() for name in results["tests"])
        and holds_model(folder / MODEL)
    )


def announce(folder: Path) -> None:
    results = read_json(folder / RESULTS)
    for line in _score_lines(results):
        print(line)
    if outcomes := Counter(row["outcome"] for row in results[unusable.KEY]):
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        logger.info("%s names the unusable rows: %s", RESULTS, counts)
    logger.info("Those are for epoch %d. Everything is in %s", results["best_epoch"], folder)


def _predictions(
    model: IntentModel, manifest: pd.DataFrame, answered: pd.Series, scores: Tensor
) -> pd.DataFrame:
    confidence, answer = scores.softmax(1).max(1)
    answers = pd.Series(np.array(model.labels)[answer.numpy()], answered)
    confidences = pd.Series(confidence.double().numpy().round(6), answered)
    return pd.DataFrame(
        {
            "ID": manifest["ID"],
            "label": model.label_space.of_rows(manifest),
            "prediction": answers.reindex(manifest["ID"], fill_value=NO_ANSWER).to_numpy(),
            "confidence": confidences.reindex(manifest["ID"]).to_numpy(),
        }
    )


def _score_lines(results: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}: accuracy {test['accuracy']:.1%} "
        f"(95% interval {test['ci95'][0]:.1%} to {test['ci95'][1]:.1%}, {test['n']} examples)"
        + NOT_HEARD.get(results["inputs"][name], "")
        for name, test in results["tests"].items()
    ]


def _model_card(model: IntentModel, results: Mapping[str, Any]) -> str:
    settings = results["settings"]
    return MODEL_CARD.format(
        experiment=results["experiment"],
        version=results["versions"]["slurpfood"],
        target=settings["target"],
        encoder=settings["encoder"],
        source=Path(str(settings.get("encoder_source", "no source named"))).name,
        scores="\n".join(f"- {line}" for line in _score_lines(results)),
        labels=", ".join(f"`{label}`" for label in model.labels),
    )
