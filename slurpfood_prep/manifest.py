"""Manifests: one row for each recording, or pair of recordings, with its labels."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from slurpfood_prep.audio_paths import locate
from slurpfood_prep.bounds import bound_problems, fragments, with_bound_columns
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.json_manifest import read_json_table
from slurpfood_prep.spelling import two_spellings
from slurpfood_prep.stretches import Stretch
from slurpfood_prep.tables import BLANKS, column_key, numbers, read_numbered_table, write_table

SECOND = "_2"  # ends the name of each column that describes a pair's second recording
AUDIO_COLUMNS = ("wav", "wav_2")
ATOM_COLUMNS = ("scenario", "action", "object", "location")  # SLURP's and FSC's parts of intents
LABEL_COLUMNS = ("scenario", "action", "intent", "action_2", "intent_2")
SPELT_COLUMNS = (*ATOM_COLUMNS, "intent", "speaker", "microphone")
NUMBERED_COLUMNS = ("sentence_id", "speaker", "sentence_id_2", "speaker_2")


def read_manifest(
    path: Path | str, data_root: Path | str | None = None, *, of_a_run: bool = False
) -> pd.DataFrame:
    """Read and check a manifest, in CSV or SpeechBrain's JSON, without opening its audio.

    Parameters
    ----------
    data_root
        What `$data_root` stands for, if not the manifest's folder or one above it.
    of_a_run
        For a finished run's copy, which must open as it is, whatever its spelling and bounds.

    Returns
    -------
    pandas.DataFrame
        `ID`, `duration`, `wav` and the file's other columns. All are text but `duration`, which
        is in seconds and NaN where blank. Paths are absolute, and a row's bounds are in its `wav`,
        as a `Stretch` names them. Other text is in Unicode form NFC.
    """
    table = _read_cells(Path(path))
    audio = [name for name in AUDIO_COLUMNS if name in table]
    endings: dict[str, list[str] | str] = {}
    problems = []
    for name in audio:
        wrong_bounds = list(bound_problems(table, _suffix(name)))
        endings[name], used = ("", []) if wrong_bounds else fragments(table, _suffix(name))
        table = table.drop(columns=used, errors="ignore")
        problems += wrong_bounds
    if "ID" not in table:
        first, *second = (table[name] + endings[name] for name in audio)
        table["ID"] = first + "+" + second[0] if second else first
    if "duration" not in table:
        table["duration"] = ""
    seconds = numbers(table["duration"])
    problems += _spelling_problems({str(table.index.name): table}, SPELT_COLUMNS)
    refuse(f"{path} cannot be used", [*_problems(table, seconds), *([] if of_a_run else problems)])

    if "intent" not in table and {"scenario", "action"} <= set(table):
        table["intent"] = table["scenario"] + "_" + table["action"]
    for name in audio:
        table[name] = locate(table[name].tolist(), Path(path).resolve().parent, data_root)
        table[name] += endings[name]
    return _in_order(table.assign(duration=seconds)).reset_index(drop=True)


def write_manifest(table: pd.DataFrame, path: Path | str) -> None:
    """Write a manifest atomically, in the form that SpeechBrain reads."""
    for name in AUDIO_COLUMNS:
        table = with_bound_columns(table, _suffix(name)) if name in table else table
    write_table(_in_order(table).round({"duration": 4}), path)


def check_spelling(tables: Mapping[str, pd.DataFrame], columns: Iterable[str]) -> None:
    """Refuse a value of `columns` that is spelt in two ways, in one named manifest or across them.

    Only its use as a target or an atom tells a column of labels from one of free text.
    """
    by_id = {
        f"{name}, ID": table.set_axis(table.get("ID", table.index))
        for name, table in tables.items()
    }
    refuse("These would count as two", list(_spelling_problems(by_id, columns)))


def with_durations(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Read durations from the audio's headers, opening each file once.

    Returns
    -------
    table
        A copy with `duration` set. It is 0 in rows whose audio is missing or unreadable.
    problems
        One line for each such file.
    """
    from slurpfood_prep import headers  # its decoders are slow to import

    paths = [table[name] for name in AUDIO_COLUMNS if name in table]
    seconds, problems = {}, []
    for path in pd.concat(paths).unique():
        try:
            seconds[path] = headers.duration(path)
        except InputError as error:
            problems.append(str(error))
    total = np.sum([column.map(seconds).to_numpy(float) for column in paths], axis=0)
    return table.assign(duration=np.nan_to_num(total)), problems


def without_blank_durations(table: pd.DataFrame) -> pd.DataFrame:
    """`with_durations` for stretches, and rows that have none. Training reports bad audio."""
    # Beside a stretch, SpeechBrain's recipes may give the duration of the whole file.
    is_stretch = [bool(Stretch.of(cell).unit) for cell in table["wav"].tolist()]
    doubtful = table[table["duration"].isna() | np.array(is_stretch, bool)]
    if doubtful.empty:
        return table
    measured = with_durations(doubtful)[0]["duration"]
    seconds = measured[measured > 0].reindex(table.index).fillna(table["duration"])
    return table.assign(duration=seconds.fillna(0))


def members(table: pd.DataFrame, column: str) -> pd.Series:
    """A column's value for every recording: a pair gives two, under the same index.

    >>> members(pd.DataFrame({"action": ["set"], "action_2": ["query"]}), "action").tolist()
    ['set', 'query']
    """
    return pd.concat([table[name] for name in (column, column + SECOND) if name in table])


def has_pairs(table: pd.DataFrame) -> bool:
    return "wav" + SECOND in table


def label_columns(table: pd.DataFrame) -> list[str]:
    """The columns that could be a target."""
    return [name for name in table if name not in ("ID", "duration", *AUDIO_COLUMNS)]


def joined_labels(table: pd.DataFrame, columns: Iterable[str]) -> pd.Series:
    """Each row's cells in these columns, as one label.

    >>> joined_labels(pd.DataFrame({"a": ["alarm"], "b": ["set"]}), ["a", "b"]).tolist()
    ['alarm_set']
    """
    return pd.Series(map("_".join, table[list(columns)].to_numpy().tolist()), table.index)


def atom_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in ATOM_COLUMNS if name in table]


def tidy_text(cell: str) -> str:
    """Text without the differences that cannot be seen."""
    return unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ").strip()


def _read_cells(path: Path) -> pd.DataFrame:
    if path.suffix.lower() == ".json":
        table = read_json_table(path, AUDIO_COLUMNS)
    else:
        table = read_numbered_table(path, required=["wav"])
    if table.empty:
        raise InputError(f"{path}: there are no rows")
    table = table.rename(columns=column_key).rename(columns={"id": "ID"})
    for name in table.columns:
        tidy = _tidy_number if name in NUMBERED_COLUMNS else tidy_text
        table[name] = list(map(_tidy_path if name in AUDIO_COLUMNS else tidy, table[name].tolist()))
    return table


def _suffix(audio_column: str) -> str:
    return audio_column.removeprefix("wav")


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    first = [name for name in ("ID", "duration", "wav") if name in table]
    return table[first + [name for name in table if name not in first]]


def _tidy_number(cell: str) -> str:
    """pandas writes 12 as 12.0 in a column that has a gap."""
    cell = tidy_text(cell)
    return cell.removesuffix(".0") if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def _tidy_path(cell: str) -> str:
    return cell.strip().replace("\\", "/")


def _problems(table: pd.DataFrame, seconds: pd.Series) -> Iterator[str]:
    line = table.index.name  # or, in JSON, the entry
    for name in ("ID", *AUDIO_COLUMNS, *LABEL_COLUMNS):
        if name in table:
            yield from (f"{line} {row}: {name} is empty" for row in table.index[table[name] == ""])

    for row, cell in table["duration"][~seconds.between(0, np.inf, "left")].items():
        if cell.lower() not in BLANKS:
            yield f"{line} {row}: duration {cell!r} is not a number of seconds"

    first_row: dict[str, int] = {}
    for row, name in zip(table.index.tolist(), table["ID"].tolist(), strict=True):
        if name and first_row.setdefault(name, row) != row:
            yield f"{line} {row}: ID {name!r} is already on {line} {first_row[name]}"


def _spelling_problems(tables: Mapping[str, pd.DataFrame], columns: Iterable[str]) -> Iterator[str]:
    """A table's key and a row's index, one after the other, say where a cell is."""
    for column in columns:
        cells = (
            (f"{place} {row}", cell)
            for place, table in tables.items()
            if column in table
            for row, cell in members(table, column).drop_duplicates().items()
        )
        yield from two_spellings(column, cells)
