"""Labels for a session that lacks them, or lacks their names or their ends."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from slurpfood.enrolment.takes import Take, as_takes, find_speech
from slurpfood_prep.annotations import Label, audacity_text
from slurpfood_prep.digest import digest, file_digest
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import atomic_file
from slurpfood_prep.tables import read_text

logger = logging.getLogger(__name__)

ENDING = ".labels.txt"
UNNAMED = "?"
BULLET = re.compile(r"(?:\d+[.)]|[-*•])\s+")
FARTHEST_POINT_SECONDS = 3  # from its speech


def read_list(path: Path) -> list[str]:
    """Commands, one to a line or all on one line with commas, and perhaps numbered."""
    lines = [line for line in read_text(path).splitlines() if line.strip("\t ,;")]
    entries = re.split("[,;\t،，、]", lines[0]) if len(lines) == 1 else lines
    commands = list(filter(None, (entry.strip("\t ,;") for entry in entries)))
    if all(map(BULLET.match, commands)):
        return [BULLET.sub("", command, count=1) for command in commands]
    return commands


def label_in_order(recording: Path, commands: Sequence[str]) -> list[Label]:
    """Give each take its command, and write the labels beside the recording to be checked."""
    takes, path = as_takes(find_speech(recording), len(commands)), recording.with_suffix(ENDING)
    if len(takes) == len(commands):
        labels = [Label(*take, command) for take, command in zip(takes, commands, strict=True)]
        _write(labels, path)
        logger.info("Labelled %d takes. Check them in Audacity: %s", len(labels), path)
        return labels
    explanation = _mismatch(takes, commands)
    if len(takes) > 1:
        _write([Label(*take, UNNAMED) for take in takes], path)
        explanation += (
            f" Mend the list, or import {path.name} into Audacity, leave one label on each take "
            "and export it again. The list will name them."
        )
    raise InputError(f"{recording}: {explanation}")


def is_untouched(path: Path) -> bool:
    """Whether a file of labels is just as we wrote it, so that nothing is lost with it."""
    record = _record_of(path)
    return record.is_file() and record.read_bytes() == file_digest(path).encode()


def named(labels: Sequence[Label], commands: Sequence[str], path: Path) -> list[Label]:
    """If no label has a name, they take the list's. Otherwise each must have its own."""
    unnamed = [label for label in labels if label.text in ("", UNNAMED)]
    if commands and len(unnamed) == len(labels):
        if len(labels) != len(commands):
            raise InputError(f"{path}: {_mismatch([Take(*one[:2]) for one in labels], commands)}")
        return [one._replace(text=name) for one, name in zip(labels, commands, strict=True)]
    refuse(f"{path}: name or delete the labels at", [_clock(label.start) for label in unnamed])
    return list(labels)


def with_ends(labels: Sequence[Label], recording: Path, path: Path) -> list[Label]:
    """Each point label takes the bounds of the speech that it marks.

    People put their marks just before a take or just after it, but keep to one habit.
    """
    points = [label for label in labels if label.start == label.end]
    if not points:
        return list(labels)
    if not (takes := as_takes(find_speech(recording), len(labels))):
        raise InputError(f"{recording}: nobody speaks in it")
    times, (starts, ends) = np.array([point.start for point in points]), np.array(takes).T
    following = np.searchsorted(ends, times).clip(max=len(takes) - 1)
    preceding = (np.searchsorted(starts, times, "right") - 1).clip(min=0)

    def distances(marked: np.ndarray) -> np.ndarray:
        return np.abs(times - times.clip(starts[marked], ends[marked]))

    marked = min(following, preceding, key=lambda one: (-len(set(one)), distances(one).sum()))
    is_clear = (np.bincount(marked)[marked] == 1) & (distances(marked) < FARTHEST_POINT_SECONDS)
    refuse(
        f"{path}: these points mark no take of their own. Drag each out over its take",
        [f"{points[at].text} at {_clock(times[at])}" for at in np.flatnonzero(~is_clear)],
    )
    its_takes = (takes[at] for at in marked.tolist())
    spans = [Label(t.start, t.end, point.text) for t, point in zip(its_takes, points, strict=True)]
    return sorted([*spans, *(label for label in labels if label.start != label.end)])


def _mismatch(takes: Sequence[Take], commands: Sequence[str]) -> str:
    counts = f"{len(takes)} takes were found, but {len(commands)} were expected from the list."
    if len(takes) < 2:
        return f"{counts} Takes need a second of quiet between them."
    times, surplus = divmod(len(takes), len(commands))
    if not surplus:
        return (
            f"{counts} If each command is said {times} times in a row, give --takes={times}. "
            f"If the whole list is read {times} times, write it out as often."
        )
    by_length = sorted(takes, key=lambda take: take.end - take.start)
    is_over = len(takes) > len(commands)
    suspects = sorted(by_length[:3] if is_over else by_length[-3:])
    places = ", ".join(_clock(take.start) for take in suspects)
    if is_over:
        return f"{counts} Look for a cough, a remark or a repeat. The shortest are at {places}."
    return f"{counts} One may be missing, or two run together. The longest are at {places}."


def _write(labels: Sequence[Label], path: Path) -> None:
    content = audacity_text(labels).encode()
    for file, its_content in {path: content, _record_of(path): digest(content).encode()}.items():
        with atomic_file(file) as draft:
            draft.write_bytes(its_content)


def _record_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _clock(seconds: float) -> str:
    """
    >>> _clock(65.31)
    '1:05.3'
    """
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"
