"""What a finished run leaves: its predictions, its model and results.json."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurpfood.models.folder import holds_model
from slurpfood.models.intent import IntentModel
from slurpfood.runs.folder import MODEL, PREDICTIONS, RESULTS
from slurpfood.runs.predictions import Scored, scores_of, with_heads
from slurpfood.runs.provenance import provenance
from slurpfood.runs.reader import read_results
from slurpfood.runs.writer import score_lines, writing_tests
from slurpfood.training.progress import Progress
from slurpfood_prep import unusable
from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split

logger = logging.getLogger(__name__)

MODEL_CARD = """\
# Spoken intent model: {experiment}

Trained with slurpfood {version} to predict `{target}`, from the `{encoder}` encoder ({source}).
The licences of that encoder and of the training data apply to it.

    slurpfood predict THIS_FOLDER recording.wav

It answers null for what it takes to be no speech, or none of its labels, but some such recordings
get through. Accuracy counts its best guess, refused or not. The scores hold for speech like its
test sets:

{scores}

Labels: {labels}
"""


def write_results(
    folder: Path,
    model: IntentModel,
    tests: Split,
    scores: Mapping[str, Scored],
    progress: Progress,
    about: Mapping[str, Any],
) -> None:
    """Write each scored set's predictions, the model, and last of all results.json."""
    labels, tables = model.label_space, {}
    for name, scored in scores.items():
        table = scored.table(tests[name], labels.of_rows(tests[name]), labels.names)
        tables[name] = with_heads(table, list(labels.classes), labels.answers)
    last = progress.history[-1]
    results = {
        "tests": {name: scores_of(tests[name], table) for name, table in tables.items()},
        "train_audio_seconds_per_second": last["audio_seconds"] / last["seconds"],
        "best_epoch": progress.best_epoch,
        **about,
        **provenance(),
        "history": progress.history,
    }
    with writing_tests(folder, tables, results):
        model.save(folder / MODEL, _model_card(model, results))


def earlier_results(folder: Path) -> dict[str, Any] | None:
    """The folder's results, unless they are missing or damaged."""
    try:
        return read_results(folder)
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
    results = read_results(folder)
    for line in score_lines(results):
        print(line)
    if outcomes := Counter(row["outcome"] for row in results.get(unusable.KEY, [])):
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        logger.info("%s names the unusable rows: %s", RESULTS, counts)
    logger.info("Those are for epoch %d. Everything is in %s", results["best_epoch"], folder)


def _model_card(model: IntentModel, results: Mapping[str, Any]) -> str:
    settings = results["settings"]
    return MODEL_CARD.format(
        experiment=results["experiment"],
        version=results["versions"]["slurpfood"],
        target=settings["target"],
        encoder=settings["encoder"],
        source=Path(str(settings.get("encoder_source", "no source named"))).name,
        scores="\n".join(f"- {line}" for line in score_lines(results)),
        labels=", ".join(f"`{label}`" for label in model.labels),
    )
