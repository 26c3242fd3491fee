"""A folder of recordings, `FOLDER/<speaker>/<intent>/<recording>`, as a manifest."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.headers import check_length, duration

LAYOUT = "<speaker>/<intent>/<recording>"
AUDIO_EXTENSIONS = {
    *(".wav", ".wave", ".w64", ".aif", ".aifc", ".aiff", ".au", ".caf", ".sph", ".flac", ".wv"),
    *(".mp3", ".mpga", ".aac", ".m4a", ".ogg", ".oga", ".opus", ".weba", ".mka", ".wma"),
    *(".amr", ".awb", ".3ga", ".3gp", ".3gpp", ".mp4", ".mpeg", ".mov", ".mkv", ".webm"),
}
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def read_folder(folder: str | Path) -> pd.DataFrame:
    """List the recordings in `folder/<speaker>/<intent>/`, in name order.

    Hidden files, notes and pictures are passed over. Names that differ only in letter case,
    surrounding spaces or Unicode normal form are one speaker, or one intent.

    Returns
    -------
    DataFrame
        A manifest with the columns `ID, duration, wav, speaker, intent`.

    Raises
    ------
    InputError
        Listing every recording that is misplaced or unusable.
    """
    folder = existing_folder(folder)
    places = [path.relative_to(folder) for path in audio_files(folder)]
    if not places:
        raise InputError(f"{folder}: holds no recordings; they belong in {LAYOUT}")
    misplaced = [str(place) for place in places if len(place.parts) != 3]
    refuse(f"{folder}: these recordings are not in {LAYOUT}", misplaced)
    return manifest_of(
        folder,
        places,
        speaker=_one_spelling([place.parts[0] for place in places]),
        intent=_one_spelling([place.parts[1] for place in places]),
    )


def existing_folder(folder: str | Path) -> Path:
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return folder


def audio_files(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every recording under `folder` in name order, through links but never in a circle."""
    real = folder.resolve()
    if real in _above:
        return
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: _composed(entry.name))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from audio_files(entry, _above | {real})
        elif entry.suffix.lower() in AUDIO_EXTENSIONS:
            yield entry


def manifest_of(folder: Path, places: Sequence[Path], **labels: Sequence[str]) -> pd.DataFrame:
    """A manifest of the recordings at `places` in `folder`, which also serve as their IDs."""
    seconds, problems = [], []
    paths = [str(folder / place) for place in places]
    for path in paths:
        try:
            seconds.append(duration(path))
            check_length(seconds[-1], path)
        except InputError as error:
            problems.append(str(error))
    refuse(f"{folder}: mend or remove these recordings", problems)
    columns = {"ID": [place.as_posix() for place in places], "duration": seconds, "wav": paths}
    return pd.DataFrame(columns | labels)


def _one_spelling(names: Sequence[str]) -> list[str]:
    """Respell each name as the commonest of those that a person would call the same.

    >>> _one_spelling(["Open", "open", "open ", "close"])
    ['open', 'open', 'open', 'close']
    """
    tidy = pd.Series([_composed(name).strip() for name in names])
    return tidy.groupby(tidy.str.lower()).transform(lambda same: same.mode()[0]).tolist()


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
