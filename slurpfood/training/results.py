"""What a finished run leaves: its predictions, its model and results.json."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from slurpfood.model import IntentModel
from slurpfood.paths import RESULTS
from slurpfood.statistics import score
from slurpfood.training.progress import Progress
from slurpfood.training.provenance import provenance
from slurpfood_prep.files import read_json, write_json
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
    split: Split,
    scores: Mapping[str, Tensor],
    progress: Progress,
    about: Mapping[str, Any],
) -> None:
    """Write everything from each test set's `scores`. results.json is last: it marks the end."""
    (folder / RESULTS).unlink(missing_ok=True)
    tests = {}
    for name, test_scores in scores.items():
        table = _predictions(model, split[name], test_scores)
        write_table(table, folder / f"predictions_{name}.csv")
        tests[name] = score(split[name], table["label"], table["prediction"])
    last = progress.history[-1]
    results = {
        "format": FORMAT,
        "tests": tests,
        "train_audio_seconds_per_second": last["audio_seconds"] / last["seconds"],
        "best_epoch": progress.best_epoch,
        **about,
        **provenance(),
        "history": progress.history,
    }
    model.save(folder / "model", _model_card(model, results))
    write_json(results, folder / RESULTS)


def finished_epochs(folder: Path) -> int | None:
    """The `number_of_epochs` that the folder's results stand for, if it has any."""
    if not (folder / RESULTS).is_file():
        return None
    return read_json(folder / RESULTS)["settings"]["number_of_epochs"]


def announce(folder: Path) -> None:
    results = read_json(folder / RESULTS)
    for line in _score_lines(results):
        print(line)
    logger.info("Those are for epoch %d. Everything is in %s", results["best_epoch"], folder)


def _predictions(model: IntentModel, manifest: pd.DataFrame, scores: Tensor) -> pd.DataFrame:
    confidence, answer = scores.softmax(1).max(1)
    return pd.DataFrame(
        {
            "ID": manifest["ID"],
            "label": model.label_space.of_rows(manifest),
            "prediction": np.array(model.labels)[answer.numpy()],
            "confidence": confidence.double().numpy().round(6),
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
