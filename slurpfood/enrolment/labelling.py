"""Labels for a session that lacks them, or lacks their names or their ends."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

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
MARKED = re.compile(r"(?:(\d+)(?!\d)[\s.):,;、-]*|[-*•]\s+)(\S.*)")  # as in "1. open" or "- open"
FARTHEST_POINT_SECONDS = 3  # from its speech


class Order(NamedTuple):
    """A command for each take of a session, and the file that lists them."""

    commands: list[str]
    file: Path


def read_list(path: Path) -> list[str]:
    """Commands, one to a line or all on one line with commas. A title and numbers are dropped."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip("\t ,;")]
    lines = lines[1:] if lines and lines[0].endswith((":", "：")) else lines
    entries = re.split("[,;\t،，、]", lines[0]) if len(lines) == 1 else lines
    commands = list(filter(None, (entry.strip("\t ,;") for entry in entries)))
    marked = list(filter(None, map(MARKED.fullmatch, commands)))
    counts_up = all(int(one[1] or number) == number for number, one in enumerate(marked, 1))
    return [one[2] for one in marked] if len(marked) == len(commands) and counts_up else commands


def label_in_order(recording: Path, order: Order) -> list[Label]:
    """Give each take its command, and write the labels beside the recording to be checked."""
    commands, path = order.commands, recording.with_suffix(ENDING)
    takes = as_takes(find_speech(recording), len(commands))
    if len(takes) == len(commands):
        labels = [Label(*take, command) for take, command in zip(takes, commands, strict=True)]
        _write(labels, path)
        logger.info("Labelled from %s. Check the labels in Audacity: %s", order.file.name, path)
        return labels
    explanation = _mismatch(takes, order)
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


def named(labels: Sequence[Label], order: Order | None, path: Path) -> list[Label]:
    """If no label has a name, they take the list's. Otherwise each must have its own."""
    unnamed = [label for label in labels if label.text in ("", UNNAMED)]
    if order and len(unnamed) == len(labels):
        if len(labels) != len(commands := order.commands):
            raise InputError(f"{path}: {_mismatch([Take(*one[:2]) for one in labels], order)}")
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


def _mismatch(takes: Sequence[Take], order: Order) -> str:
    commands, file = order
    counts = f"{len(takes)} takes were found, but {len(commands)} were expected from {file.name}."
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
    before, _ = max(pairwise(takes), key=lambda pair: pair[1].start - pair[0].end)
    return (
        f"{counts} One may be missing, or two run together. The longest are at {places}. "
        f"The longest pause is at {_clock(before.end)}."
    )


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
