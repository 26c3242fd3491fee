"""Which of a folder's files are recordings."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from slurpfood_prep.containers import CutOffError
from slurpfood_prep.errors import InputError
from slurpfood_prep.headers import duration

AUDIO_EXTENSIONS = {
    *(".wav", ".wave", ".w64", ".aif", ".aifc", ".aiff", ".au", ".caf", ".sph", ".flac", ".wv"),
    *(".mp3", ".mpga", ".aac", ".m4a", ".ogg", ".oga", ".opus", ".weba", ".mka", ".wma"),
    *(".amr", ".awb", ".3ga", ".3gp", ".3gpp", ".mp4", ".mpeg", ".mov", ".mkv", ".webm"),
    *(".avi", ".mpg", ".m4v", ".3g2", ".wmv", ".asf", ".flv", ".ogv", ".mts", ".m2ts", ".vob"),
    *(".mxf", ".dv", ".rm", ".mp2", ".m4b", ".ac3", ".ape", ".spx", ".rf64", ".dss", ".ds2"),
}
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def audio_files(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every recording under `folder` in name order, through links but never in a circle."""
    real = folder.resolve()
    if real in _above:
        return
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: composed(entry.name))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from audio_files(entry, _above | {real})
        elif entry.suffix.lower() in AUDIO_EXTENSIONS or _holds_audio(entry):
            yield entry


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _holds_audio(path: Path) -> bool:
    """Renaming a file, or sending it through a messaging app, can lose its extension."""
    try:
        return duration(path) > 0
    except InputError as error:
        return isinstance(error, CutOffError)
