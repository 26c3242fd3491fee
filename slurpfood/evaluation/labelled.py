"""Recordings with their true labels, from a manifest or a folder."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from slurpfood_prep.audio_files import audio_files, composed
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import (
    check_spelling,
    has_pairs,
    joined_labels,
    label_columns,
    read_manifest,
    with_durations,
)
from slurpfood_prep.recordings import manifest_of, read_folder, speech_commands_among
from slurpfood_prep.spelling import two_spellings
from slurpfood_prep.tables import column_key
from slurpfood_prep.text import letters_key

FOLDER_LABEL = "intent"  # the column that a folder's names become


def read_labelled(source: Path) -> pd.DataFrame:
    """A manifest, or a folder of `<label>/<recording>` or `<speaker>/<label>/<recording>`."""
    if not source.is_dir():
        return read_manifest(source)
    folder = source.absolute()
    places = [path.relative_to(folder) for path in audio_files(folder)]
    depths = {len(place.parts) for place in places}
    if depths <= {1}:
        raise InputError(
            f"{source}: holds no recordings in folders named after their labels. "
            "Give such a folder, or a manifest's own file."
        )
    if depths != {2}:
        return read_folder(folder)
    places = speech_commands_among(places) or places
    labels = [composed(place.parts[0]).strip() for place in places]
    spellings = two_spellings("label", ((f"{label}/", label) for label in dict.fromkeys(labels)))
    refuse(f"{source}: these would count as two", list(spellings))
    return manifest_of(folder, places, **{FOLDER_LABEL: labels})


def read_audible(source: Path) -> pd.DataFrame:
    """`read_labelled`, for a model to hear: every row is one recording that can be opened."""
    rows = read_labelled(source)
    if has_pairs(rows):
        raise InputError(
            f"{source}: holds pairs of recordings, but a saved model hears single ones"
        )
    rows, problems = with_durations(rows)
    refuse(f"{source}: mend or remove these recordings", problems)
    return rows


def target_columns(target: str) -> list[str]:
    return [column_key(name) for name in target.split("+")]


def labels_of(rows: pd.DataFrame, target: str, source: Path) -> pd.Series:
    """Each row's label: its cell in the `target` column, or those of `a+b` joined by `_`."""
    columns = target_columns(target)
    for column in columns:
        if column not in label_columns(rows):
            others = ", ".join(label_columns(rows))
            advice = f"Set --target to one of: {others}" if others else "Add that column"
            raise InputError(f"{source} has no labels in a column {column!r}. {advice}.")
        refuse(f"{source}: these rows have no {column}", rows["ID"][rows[column] == ""].tolist())
    check_spelling({str(source): rows}, columns)
    return joined_labels(rows, columns)


def respellings(answers: Collection[str], labels: Collection[str]) -> dict[str, str]:
    """Each answer, in the letter case and punctuation of the label that it stands for.

    >>> respellings(["Alarm set.", "alarm"], {"alarm_set"})
    {'Alarm set.': 'alarm_set', 'alarm': 'alarm'}
    """
    spelling = {key: label for label in sorted(labels) if (key := letters_key(label))}
    return {
        answer: answer if answer in labels else spelling.get(letters_key(answer), answer)
        for answer in answers
    }
