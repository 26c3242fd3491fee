"""A folder of recordings, `FOLDER/<speaker>/<intent>/<recording>`, as a manifest."""

import re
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
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def read_folder(folder: str | Path) -> pd.DataFrame:
    """List the recordings in `folder/<speaker>/<intent>/`, in name order.

    Hidden files, notes and pictures are passed over. An intent is the same whichever Unicode
    normal form, surrounding spaces or letter case each speaker's folder for it has.

    Returns
    -------
    DataFrame
        A manifest with the columns `ID, duration, wav, speaker, intent`.

    Raises
    ------
    InputError
        Listing every recording that is misplaced or unusable.
    """
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    places = [path.relative_to(folder) for path in audio_files(folder)]
    if not places:
        raise InputError(f"{folder}: holds no recordings; they belong in {LAYOUT}")
    misplaced = [str(place) for place in places if len(place.parts) != 3]
    refuse(f"{folder}: these recordings are not in {LAYOUT}", misplaced)
    garbled = [ascii(str(place)) for place in places if UNDECODED_BYTE.search(str(place))]
    refuse(f"{folder}: rename these, as their names are not in this computer's encoding", garbled)
    speakers = [_composed(place.parts[0]).strip() for place in places]
    intents = _one_spelling([place.parts[1] for place in places], parents=speakers)
    return manifest_of(folder, places, speaker=speakers, intent=intents)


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


def _one_spelling(names: Sequence[str], parents: Sequence[str]) -> list[str]:
    """Respell each folder's name as the commonest of those that a person would call the same.

    Letter case is kept where one parent holds both spellings, as transliterations may need it.

    >>> _one_spelling(["Open", "open", "open ", "Sip", "sip"], parents=["a", "b", "c", "a", "a"])
    ['open', 'open', 'open', 'Sip', 'sip']
    """
    tidy = pd.Series([_composed(name).strip() for name in names])
    lower = tidy.str.lower()
    side_by_side = tidy.groupby([lower, pd.Series(parents)]).transform("nunique") > 1
    commonest = tidy.groupby(lower).transform(lambda same: same.mode()[0])
    return tidy.where(lower.isin(lower[side_by_side]), commonest).tolist()


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
