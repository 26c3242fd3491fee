"""SpeechBrain's JSON manifests, as the table that the same rows in CSV would give."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood_prep.entities import ENTITIES, as_cell, from_json
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.tables import column_key


def read_json_table(path: Path, audio_columns: tuple[str, ...]) -> pd.DataFrame:
    """`{ID: {column: value}}` with every cell as text, indexed by the number of the entry."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            refuse(f"{path}: these keys are given twice", [k for k in counts if counts[k] > 1])
        return content

    try:
        entries = json.loads(
            path.read_bytes(), object_pairs_hook=without_repeats, parse_int=str, parse_float=str
        )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from error
    if not isinstance(entries, dict) or not all(isinstance(one, dict) for one in entries.values()):
        raise InputError(f'{path}: a JSON manifest is {{"ID": {{"wav": "FILE", ...}}, ...}}')
    rows = [_cells(entry, audio_columns) | {"id": name} for name, entry in entries.items()]
    refuse(
        f'{path}: these entries need a "wav" that is one file',
        [row["id"] for row in rows if not row.get("wav")],
    )
    index = pd.RangeIndex(1, len(rows) + 1, name="entry")
    return pd.DataFrame(rows, index=index, dtype=object).fillna("").astype(str)


def _cells(entry: dict[str, Any], audio_columns: tuple[str, ...]) -> dict[str, str]:
    cells = {column_key(name): value for name, value in entry.items()}
    for name in filter(cells.__contains__, audio_columns):
        if isinstance(audio := cells[name], dict):  # {"file": ..., "start": ..., "stop": ...}
            suffix = name.removeprefix("wav")
            bounds = ("start", "end" if "end" in audio else "stop") if len(audio) > 1 else ()
            cells |= {key + suffix: ({"start": "0"} | audio).get(key) for key in bounds}
            audio = audio.get("file")
        cells[name] = audio if isinstance(audio, str) else ""
    if isinstance(cells.get(ENTITIES), list | dict):
        with suppress(KeyError, TypeError):  # then the column holds something else
            cells[ENTITIES] = as_cell(from_json(cells[ENTITIES]))
    return {name: _text(value) for name, value in cells.items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
