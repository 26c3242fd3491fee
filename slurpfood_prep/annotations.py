"""Labels with times, as Audacity, Praat and ELAN save them."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from praatio.utilities.textgrid_io import parseTextgridStr
from pympi import Eaf

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.tables import read_text
from slurpfood_prep.text import letters_key

AUDACITY, PRAAT, ELAN = SUFFIXES = ".txt", ".textgrid", ".eaf"
_TIME = r"(\d+(?:[.,]\d+)?)"
AUDACITY_LABEL = re.compile(rf"\s*{_TIME}[\s;]+{_TIME}(?:[\s;]+(.*))?")
AUDACITY_FREQUENCIES = "\\"  # begins the line under a label that was drawn on a spectrogram
COMMAND_TIERS = {"command", "commands", "intent", "intents"}
PAUSES = {"sil", "<sil>", "sp", "<eps>", "silent", "silence"}  # by aligners, and by Praat itself


class Label(NamedTuple):
    """Times are in seconds. A point label ends where it starts."""

    start: float
    end: float
    text: str


Tiers = list[tuple[str, list[Label]]]


def holds_labels(path: Path) -> bool:
    """A text file may also be a note, a transcript or a list."""
    if path.suffix.lower() != AUDACITY:
        return path.suffix.lower() in SUFFIXES
    return any(map(AUDACITY_LABEL.fullmatch, read_text(path).splitlines()))


def read_labels(path: Path, recording: Path, tiers: Sequence[str] = ()) -> list[Label]:
    """The labels of a `recording`, in order. Of several tiers, one must be named in `tiers`."""
    if path.suffix.lower() == AUDACITY:
        return sorted(_audacity(path))
    try:
        found = _praat(path) if path.suffix.lower() == PRAAT else _elan(path, recording)
    except InputError:
        raise
    except Exception as error:  # neither reader has one class for a file that it cannot parse
        raise InputError(f"{path}: is damaged, or is not a TextGrid in text or ELAN's") from error
    labels = _chosen(found, tiers, path)
    unaligned = [label.text for label in labels if math.isnan(label.end - label.start)]
    refuse(f"{path}: these annotations have no times of their own. Align them", unaligned)
    return sorted(labels)


def audacity_text(labels: Iterable[Label]) -> str:
    r"""What Audacity's File > Import > Labels reads.

    >>> audacity_text([Label(0.5, 1.25, "open")])
    '0.500\t1.250\topen\n'
    """
    return "".join(f"{start:.3f}\t{end:.3f}\t{text}\n" for start, end, text in labels)


def _audacity(path: Path) -> list[Label]:
    labels, problems = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if found := AUDACITY_LABEL.fullmatch(line):
            start, end = (float(time.replace(",", ".")) for time in found.group(1, 2))
            labels.append(Label(start, end, (found[3] or "").strip("\t; ")))
        elif line.strip("\t; ") and not line.startswith(AUDACITY_FREQUENCIES):
            is_title = not labels and not line.lstrip("-\t ")[:1].isdigit()
            problems += [] if is_title else [f"line {number}: {line[:80]!r}"]
    refuse(f"{path}: each line must be a start and an end in seconds, and a name", problems)
    if not labels:
        raise InputError(f"{path}: holds no labels")
    return labels


def _praat(path: Path) -> Tiers:
    text = "\n".join(read_text(path).splitlines()) + "\n"
    tiers = []
    for tier in parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]:
        labels = [Label(float(one[0]), float(one[-2]), one[-1]) for one in tier["entries"]]
        if all(label.text for label in labels):  # where blanks mark the pauses, these are words
            labels = [label for label in labels if label.text.lower() not in PAUSES]
        tiers.append((tier["name"], [label for label in labels if label.text]))
    return tiers


def _elan(path: Path, recording: Path) -> Tiers:
    document = Eaf(path, suppress_version_warning=True)
    origins = {
        Path(unquote(media["MEDIA_URL"])).name: int(media.get("TIME_ORIGIN", 0))
        for media in document.media_descriptors
    }
    slots = {
        slot: math.nan if time is None else (time + origins.get(recording.name, 0)) / 1000
        for slot, time in document.timeslots.items()
    }
    # pympi's own look-up fails for a tier that hangs from a subdivision of another.
    spans: dict[str, tuple[float, float]] = {}
    parents: dict[str, str] = {}
    for aligned, referring, *_ in document.tiers.values():
        spans |= {key: (slots[one[0]], slots[one[1]]) for key, one in aligned.items()}
        parents |= {key: one[0] for key, one in referring.items()}

    def span(key: str) -> tuple[float, float]:
        return spans[key] if key in spans else span(parents[key])

    tiers = []
    for name, (aligned, referring, *_) in document.tiers.items():
        texts = {k: one[2] for k, one in aligned.items()} | {
            k: one[1] for k, one in referring.items()
        }
        tiers.append(
            (name, [Label(*span(key), text) for key, text in texts.items() if text.strip()])
        )
    return tiers


def _chosen(tiers: Tiers, wanted: Sequence[str], path: Path) -> list[Label]:
    """A name also stands for ELAN's `name@speaker`."""
    used = [(name, labels) for name, labels in tiers if labels]
    if not used:
        raise InputError(f"{path}: holds no labels")
    keys = set(map(letters_key, wanted)) or COMMAND_TIERS
    named = [one for one in used if keys & {letters_key(one[0]), letters_key(one[0].split("@")[0])}]
    if len(candidates := named if named or wanted else used) != 1:
        refuse(
            f"{path}: which one tier holds the commands? Give --tier its name",
            [
                f"{name}: {', '.join(label.text[:30] for label in labels[:3])}"
                for name, labels in used
            ],
        )
    return candidates[0][1]
