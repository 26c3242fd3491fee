"""Whether a finished run's data and weights are untouched, told from sizes and times alone.

If they are not, the run itself must judge, which it does by their content.
"""

import functools
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from slurpfood.config.yaml_layers import NAMING_KEY
from slurpfood_prep.digest import digest
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members, read_manifest
from slurpfood_prep.stretches import Stretch

WRITTEN_TO = ("output_folder", "cache_folder")


def inputs_stamp(settings: Mapping[str, Any], sweep_folder: Path) -> str:
    """A digest of the state of every file and folder that the settings name."""
    outputs = frozenset(map(_resolved, [sweep_folder, settings["cache_folder"]]))
    stamps = [
        _stamp(_resolved(value), key, outputs)
        for key, own in settings.items()
        if (NAMING_KEY.fullmatch(key) or key == "sentence_encoders") and key not in WRITTEN_TO
        for value in (own if isinstance(own, list) else [own])
        if value
    ]
    return digest(ascii(stamps), 16)


def forget_stamps() -> None:
    """A sweep's runs share their inputs, so each is looked at once until this is called."""
    _stamp.cache_clear()


@functools.cache
def _stamp(place: Path, key: str, outputs: frozenset[Path]) -> str:
    files = list(_files(place, outputs))
    if key == "manifests" or (key == "data_folder" and place.is_file()):
        manifests = [file for file in files if file == place or file.suffix.lower() == ".csv"]
        files += [recording for manifest in manifests for recording in _recordings(manifest)]
    states = []
    for file in dict.fromkeys(files):
        with suppress(OSError):
            status = file.stat()
            states.append((str(file), status.st_size, status.st_mtime_ns))
    return digest(ascii(sorted(states)), 16)


def _files(place: Path, outputs: frozenset[Path]) -> Iterator[Path]:
    """The file, or the visible files under the folder, through links."""
    if place.is_file():
        yield place
    visited = set(outputs) - {place}
    for name, folders, files in os.walk(place, followlinks=True):
        if (folder := Path(name).resolve()) in visited:
            folders.clear()
            continue
        visited.add(folder)
        folders[:] = sorted(own for own in folders if not own.startswith("."))
        yield from (folder / file for file in files if not file.startswith("."))


def _recordings(manifest: Path) -> list[Path]:
    try:
        return [Path(Stretch.of(wav).file) for wav in members(read_manifest(manifest), "wav")]
    except InputError:
        return []


def _resolved(place: object) -> Path:
    return Path(str(place)).expanduser().resolve()
