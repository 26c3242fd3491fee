"""Predictions in a file, put in the order of a manifest's rows."""

import json
import math
import os
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import webencodings

from slurpfood.statistics import NO_ANSWER
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import tidy_text
from slurpfood_prep.tables import BLANKS, column_key, numbers, read_table


def read_answers(path: Path, manifest: pd.DataFrame) -> pd.DataFrame:
    """`prediction` and `confidence` from a CSV; from `predict`'s lines of JSON, `accepted` too."""
    text, _ = webencodings.decode(path.read_bytes(), "utf-8")
    if text.lstrip().startswith("{"):
        return _from_predict(path, text, manifest)
    return _from_csv(path, manifest["ID"])


def _from_csv(path: Path, wanted: pd.Series) -> pd.DataFrame:
    given = read_table(path, ["ID", "prediction"]).rename(columns=column_key).map(tidy_text)
    names = given["id"]
    refuse(f"{path} has several predictions for", names[names.duplicated()].tolist())
    missing = wanted[~wanted.isin(names)].tolist()
    if len(missing) == len(wanted):
        raise InputError(f"{path} has none of the manifest's IDs, which look like {missing[0]!r}")
    refuse(f"{path} has no row for {len(missing)} of the manifest's {len(wanted)} IDs", missing)
    refuse(f"{path} has IDs that the manifest lacks", names[~names.isin(wanted)].tolist())
    given = given.set_index("id").loc[wanted].reset_index(names="ID")
    return given[["prediction"]].assign(confidence=_confidences(given, path))


def _confidences(given: pd.DataFrame, path: Path) -> pd.Series | float:
    if "confidence" not in given:
        return math.nan
    cells = given["confidence"]
    values, blank = numbers(cells), cells.str.lower().isin(BLANKS)
    wrong = (given["ID"] + ": " + cells)[~values.between(0, 1) & ~blank]
    refuse(f"{path}: a confidence must be from 0 to 1, or left out", wrong.tolist())
    return values


def _from_predict(path: Path, text: str, manifest: pd.DataFrame) -> pd.DataFrame:
    """Lines about other files are passed over, as `predict` may have had a whole folder."""
    answers: dict[str, dict[str, Any]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            file, answer = _parsed(line, f"{path}: line {number}")
            if answers.setdefault(file, answer) != answer:
                raise InputError(f"{path} has several predictions for {file}")
    files = _as_typed(manifest["wav"].unique().tolist(), list(answers))
    missing = [wav for wav in manifest["wav"].unique() if wav not in files]
    refuse(f"{path} has no line for {len(missing)} of the manifest's recordings", missing)
    return pd.DataFrame([answers[files[wav]] for wav in manifest["wav"]]).astype(
        {"confidence": float}
    )


def _parsed(line: str, place: str) -> tuple[str, dict[str, Any]]:
    try:
        said = json.loads(line)
        prediction = tidy_text(said["intent"] or said.get("best_guess") or NO_ANSWER)
        confidence = float(said["confidence"]) if prediction else None
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"{place}: a confidence must be from 0 to 1")
        answer = {"prediction": prediction, "confidence": confidence}
        return str(said["file"]), answer | {"accepted": bool(said["intent"])}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{place} is not as `predict` writes it: JSON with a file, an intent and a confidence"
        ) from error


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
