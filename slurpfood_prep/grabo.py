"""Grabo (Renkens et al., SLT 2014): Dutch commands to a robot, as KU Leuven ships them."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from slurpfood_prep.audio_files import audio_files
from slurpfood_prep.errors import InputError
from slurpfood_prep.paper_corpora import (
    PROBLEM,
    corpus_root,
    listing_of,
    refuse_if_broken,
    rows_of_task,
    usable_rows,
)

PAPER_INTENTS = ["approach", "lift", "pointer", "grab"]
PUBLISHER = "https://www.esat.kuleuven.be/psi/spraak/downloads/"


def read_grabo(folder: str | Path, intents: int | str = "all") -> pd.DataFrame:
    """The corpus's usable recordings, with speakers in the order of their numbers.

    Parameters
    ----------
    folder : path
        `grabo`, or the folder that it was unpacked in.
    intents : 2, 4 or "all"
        One of the k-shot paper's two tasks, where an intent is an action such as `lift`; or all
        36 commands, where it is an action with its slots' values, such as `lift_up`.

    Returns
    -------
    DataFrame
        A manifest with `ID, duration, wav, speaker, intent, action`.
    """
    return usable_rows(list_grabo(folder, intents))


def list_grabo(folder: str | Path, intents: int | str = "all") -> pd.DataFrame:
    """`read_grabo` with every row, and a `problem` column that says why one cannot be used."""
    root = corpus_root(folder, "speakers/pp*/spchdatadir", f"Grabo ({PUBLISHER})") / "speakers"
    voices = sorted(root.glob("pp*/spchdatadir"), key=lambda voice: (len(str(voice)), voice))
    records: list[tuple[object, ...]] = []
    for voice in voices:
        for path, frame in _takes(voice):
            take = path.relative_to(root), voice.parent.name
            try:
                records.append((*take, *_read_frame(frame), ""))
            except InputError as error:
                records.append((*take, None, None, str(error)))
    rows = pd.DataFrame(records, columns=["place", "speaker", "action", "command", PROBLEM])
    refuse_if_broken(rows)
    # A folder holds the takes of one command, so they tell which task an unread frame is in.
    takes = rows.groupby([str(place.parent) for place in rows["place"]])
    for label in ("action", "command"):
        rows[label] = rows[label].fillna(takes[label].transform("first")).fillna("")
    rows["intent"] = rows["command" if intents == "all" else "action"]
    rows = rows_of_task(rows, intents, PAPER_INTENTS, root)
    return listing_of(root, rows[["place", "speaker", "intent", "action", PROBLEM]])


def _takes(voice: Path) -> Iterator[tuple[Path, Path]]:
    """A speaker's recordings, each with its frame. Either of the two may be missing."""
    frames = voice.with_name("framedir")
    heard = {path: path.relative_to(voice).with_suffix(".xml") for path in audio_files(voice)}
    yield from ((path, frames / frame) for path, frame in heard.items())
    described = {frame.relative_to(frames) for frame in frames.glob("*/[!.]*.xml")}
    for frame in sorted(described - set(heard.values())):
        yield voice / frame.with_suffix(".wav"), frames / frame


def _read_frame(path: Path) -> tuple[str, str]:
    """A frame's action, and the command that the action makes with its slots' values."""
    try:
        frame = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    parts = {part.tag.lower(): part for part in frame}
    # No source confirms the tag's spelling. ESPnet's recipe takes the first part, whatever it is.
    named = parts.get("thisframe", frame.find("*"))
    action = "" if named is None else (named.text or "").strip()
    if not action:
        raise InputError(f"{path}: names no action in <thisframe>")
    slots = sorted(parts.get("data", []), key=lambda slot: slot.tag)
    values = [(slot.text or "").strip() for slot in slots]
    return action, "_".join([action, *filter(None, values)])
