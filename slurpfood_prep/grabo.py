"""Grabo (Renkens et al., SLT 2014): Dutch commands to a robot, as KU Leuven ships them."""

from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.paper_corpora import corpus_root, rows_of_task
from slurpfood_prep.recordings import audio_files, manifest_of

PAPER_INTENTS = ["approach", "lift", "pointer", "grab"]
PUBLISHER = "https://www.esat.kuleuven.be/psi/spraak/downloads/"


def read_grabo(folder: str | Path, intents: int | str = "all") -> pd.DataFrame:
    """List the corpus's recordings, with speakers in the order of their numbers.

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
    root = corpus_root(folder, "speakers/pp*/spchdatadir", f"Grabo ({PUBLISHER})") / "speakers"
    voices = sorted(root.glob("pp*/spchdatadir"), key=lambda voice: (len(str(voice)), voice))
    records, problems = [], []
    for voice in voices:
        for path in audio_files(voice):
            frame = voice.with_name("framedir") / path.relative_to(voice).with_suffix(".xml")
            try:
                records.append((path.relative_to(root), voice.parent.name, *_read_frame(frame)))
            except InputError as error:
                problems.append(str(error))
    refuse(f"{root}: these recordings' commands cannot be read", problems)
    rows = pd.DataFrame(records, columns=["place", "speaker", "action", "command"])
    rows["intent"] = rows["command" if intents == "all" else "action"]
    rows = rows_of_task(rows, intents, PAPER_INTENTS, root)
    labels = rows[["speaker", "intent", "action"]].to_dict("list")
    return manifest_of(root, rows["place"].tolist(), **labels)


def _read_frame(path: Path) -> tuple[str, str]:
    """A frame's action, and the command that the action makes with its slots' values."""
    try:
        frame = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    action = frame.findtext("thisframe", "").strip()
    if not action:
        raise InputError(f"{path}: names no action in <thisframe>")
    slots = sorted(frame.findall("data/*"), key=lambda slot: slot.tag)
    values = [(slot.text or "").strip() for slot in slots]
    return action, "_".join([action, *filter(None, values)])
