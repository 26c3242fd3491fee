"""Predictions in a file, put in the order of a manifest's rows."""

import json
import logging
import math
import os
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import webencodings

from slurpfood.runs.predictions import PREDICTED_ENTITIES
from slurpfood.runs.slu_f1 import as_scored
from slurpfood.statistics import NO_ANSWER
from slurpfood_prep.entities import (
    ENTITIES,
    as_cell,
    check_notation,
    entities_in,
    from_json,
    has_entities,
)
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import tidy_text
from slurpfood_prep.tables import BLANKS, column_key, numbers, read_table
from slurpfood_prep.unusable import MOST_UNUSABLE_SHARE

logger = logging.getLogger(__name__)

SENTENCE = "slurp_id"  # in place of `file`, in predictions from the true text

Said = dict[str, Any]


def read_answers(path: Path, manifest: pd.DataFrame) -> pd.DataFrame:
    """`prediction`, `confidence` and any `predicted_entities`; from `predict`, `accepted` too.

    The index is the manifest's. Predictions for SLURP's sentences take the first row of each.
    """
    text, _ = webencodings.decode(path.read_bytes(), "utf-8")
    if text.lstrip().startswith("{"):
        return _from_json_lines(path, text, manifest)
    return _from_csv(path, manifest)


def _from_csv(path: Path, manifest: pd.DataFrame) -> pd.DataFrame:
    given = read_table(path, ["ID", "prediction"]).rename(columns=column_key).map(tidy_text)
    names, wanted = given["id"], manifest["ID"]
    refuse(f"{path} has several predictions for", names[names.duplicated()].tolist())
    missing = wanted[~wanted.isin(names)].tolist()
    if len(missing) == len(wanted):
        raise InputError(f"{path} has none of the manifest's IDs, which look like {missing[0]!r}")
    refuse(f"{path} has no row for {len(missing)} of the manifest's {len(wanted)} IDs", missing)
    refuse(f"{path} has IDs that the manifest lacks", names[~names.isin(wanted)].tolist())
    given = given.set_index("id").loc[wanted].reset_index(names="ID")
    answers = given[["prediction"]].assign(confidence=_confidences(given, path))
    cells = given.get(PREDICTED_ENTITIES)  # a copy of the manifest has the true `entities`
    if cells is not None and has_entities(manifest):
        check_notation(str(path), given.assign(**{ENTITIES: cells}))
        answers[PREDICTED_ENTITIES] = cells.map(entities_in).map(as_scored)
    return answers


def _confidences(given: pd.DataFrame, path: Path) -> pd.Series | float:
    if "confidence" not in given:
        return math.nan
    cells = given["confidence"]
    values, blank = numbers(cells), cells.str.lower().isin(BLANKS)
    wrong = (given["ID"] + ": " + cells)[~values.between(0, 1) & ~blank]
    refuse(f"{path}: a confidence must be from 0 to 1, or left out", wrong.tolist())
    return values


def _from_json_lines(path: Path, text: str, manifest: pd.DataFrame) -> pd.DataFrame:
    """Lines about other files are passed over, as `predict` may have had a whole folder."""
    by_key: dict[str, dict[str, Said]] = {"file": {}, SENTENCE: {}}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            key, name, answer = _parsed(line, f"{path}: line {number}")
            if by_key[key].setdefault(name, answer) != answer:
                raise InputError(f"{path} has several predictions for {name}")
    if answers := by_key["file"]:
        noun, wanted = "recordings", manifest["wav"]
        typed = _as_typed(wanted.unique().tolist(), list(answers))
        answers = {wav: answers[name] for wav, name in typed.items()}
    elif "sentence_id" in manifest:
        noun, wanted = "sentences", manifest["sentence_id"].drop_duplicates()
        answers = by_key[SENTENCE]
    else:
        raise InputError(f"{path} names sentences, so the manifest needs a column sentence_id")

    missing = [name for name in wanted.unique() if name not in answers]
    lack = f"{path} has no line for {len(missing)} of the manifest's {noun}"
    # SLURP's own recogniser passes over a few recordings. `predict` has a line for every one.
    is_slurps = not any("accepted" in answer for answer in answers.values())
    if missing and is_slurps and len(missing) <= MOST_UNUSABLE_SHARE * len(wanted):
        logger.warning("%s, which count as wrong", lack)
    else:
        refuse(lack, missing)
    rows = [answers.get(name, {"prediction": NO_ANSWER, "confidence": None}) for name in wanted]
    table = pd.DataFrame(rows, wanted.index).astype({"confidence": float})
    return table.fillna({PREDICTED_ENTITIES: ""})


def _parsed(line: str, place: str) -> tuple[str, str, Said]:
    """The key that names what a line is about, that name, and the answer."""
    try:
        said = json.loads(line)
        is_slurps = "scenario" in said and "confidence" not in said
        answer = _slurps_answer(said) if is_slurps else _our_answer(said, place)
        if (entities := said.get("slots", said.get("entities"))) is not None:
            # SLURP's scorer takes its own format letter for letter.
            answer[PREDICTED_ENTITIES] = (as_cell if is_slurps else as_scored)(from_json(entities))
        key = SENTENCE if is_slurps and "file" not in said else "file"
        return key, str(said[key]), answer
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{place} is not as `predict` writes it: JSON with a file, an intent and a confidence. "
            "Nor is it as SLURP's scorer takes it, with a scenario, an action and entities."
        ) from error


def _slurps_answer(said: Said) -> Said:
    return {"prediction": tidy_text(f"{said['scenario']}_{said['action']}"), "confidence": None}


def _our_answer(said: Said, place: str) -> Said:
    prediction = tidy_text(said["intent"] or said.get("best_guess") or NO_ANSWER)
    confidence = float(said["confidence"]) if prediction else None
    if confidence is not None and not 0 <= confidence <= 1:
        raise InputError(f"{place}: a confidence must be from 0 to 1")
    return {"prediction": prediction, "confidence": confidence, "accepted": bool(said["intent"])}


def _as_typed(wavs: list[str], typed: list[str]) -> dict[str, str]:
    """How each recording was named to `predict`, which may have run in another folder.

    >>> _as_typed(["/data/ann/on.wav", "/data/bo/on.wav"], ["../ann/on.wav", "on.wav"])
    {'/data/ann/on.wav': '../ann/on.wav'}
    """
    from_here = {os.path.realpath(name): name for name in typed}
    endings = {_parts(name): name for name in typed}
    found = {wav: from_here[real] for wav in wavs if (real := os.path.realpath(wav)) in from_here}
    fitting: dict[str, list[str]] = {}  # the recordings whose paths end in each name
    for wav in wavs:
        parts = _parts(wav)
        for start in range(len(parts)):
            if parts[start:] in endings:
                fitting.setdefault(endings[parts[start:]], []).append(wav)
    for name in sorted(fitting, key=lambda name: -len(_parts(name))):
        if len(fitting[name]) == 1:
            found.setdefault(fitting[name][0], name)
    return found


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in PurePath(name.replace("\\", "/")).parts if part != "..")
