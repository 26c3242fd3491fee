"""Sessions: one long recording of a speaker, with its labels or a list of its commands."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from slurpfood.enrolment import labelling
from slurpfood_prep.annotations import SUFFIXES, Label, holds_labels, read_labels
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.recordings import Entry
from slurpfood_prep.stretches import Stretch
from slurpfood_prep.text import spelling_key

COMMANDS_FILE = "commands"  # .txt
LOSSLESS = (".wav", ".flac")


@dataclass
class Sessions:
    """Reads `folder/<speaker>.wav` and `folder/<speaker>/<any name>.wav`.

    Attributes
    ----------
    tiers : sequence of str
        Names for the tier of commands, where a file has several.
    commands : Path, optional
        The commands in the order spoken. By default, a session's own list, or `commands.txt`.
    takes : int
        How often each of those is said in a row.
    """

    folder: Path
    tiers: Sequence[str] = ()
    commands: Path | None = None
    takes: int = 1

    def __post_init__(self) -> None:
        self._texts_in = functools.cache(_texts_in)

    def is_session(self, place: Path) -> bool:
        recording = self.folder / place
        return len(place.parts) <= 2 and bool(self._labels(recording) or self._order(recording))

    def entries(self, places: Sequence[Path]) -> list[Entry]:
        """Every take. A video beside a WAV of the same name is the same session."""
        best_last = sorted(places, key=lambda place: place.suffix.lower() in LOSSLESS)
        entries: list[Entry] = []
        problems = []
        for place in sorted({place.with_suffix(""): place for place in best_last}.values()):
            try:
                entries += self._entries_of(place)
            except InputError as error:
                problems.append(str(error))
        refuse(f"{self.folder}: some sessions cannot be used yet", problems)
        return entries

    def _entries_of(self, place: Path) -> Iterator[Entry]:
        speaker = place.parts[0] if len(place.parts) > 1 else place.stem
        for start, end, text in self._read(self.folder / place):
            yield Entry(
                Path(str(Stretch(str(place), "t", round(start, 3), round(end, 3)))), speaker, text
            )

    def _read(self, recording: Path) -> list[Label]:
        """Labels that anyone has made or edited come first, and are never written to."""
        order, files = self._order(recording), self._labels(recording)
        theirs = [path for path in files if not labelling.is_untouched(path)]
        if order and not theirs:
            return labelling.label_in_order(recording, order)
        path, *others = theirs or files
        if others:
            raise InputError(f"{path} and {others[0].name} both label it. Move one elsewhere")
        labels = labelling.named(read_labels(path, recording, self.tiers), order, path)
        backwards = [f"{text}, from {start} s" for start, end, text in labels if end < start]
        refuse(f"{path}: these labels end before they start", backwards)
        return labelling.with_ends(labels, recording, path)

    def _labels(self, recording: Path) -> list[Path]:
        """A file with the name that we write counts whatever it holds, so it is never lost."""
        folder, names = recording.parent, (recording.stem, recording.name)
        beside = [path for name in names for path in self._named(folder, name)]
        return [*filter(holds_labels, beside), *self._named(folder, f"{recording.stem}.labels")]

    def _order(self, recording: Path) -> labelling.Order | None:
        """A session's own list comes first, unless it names no known command, and so is a note."""
        if self.commands:
            if not (given := self._listed([self.commands])):
                raise InputError(f"{self.commands}: must list the commands in order, one to a line")
            return given
        own = self._listed(self._named(recording.parent, recording.stem))
        folders = recording.parent, self.folder
        shared = self._listed([path for one in folders for path in self._named(one, COMMANDS_FILE)])
        if own and shared:
            known = set(map(spelling_key, shared.commands))
            return shared if known.isdisjoint(map(spelling_key, own.commands)) else own
        return own or shared

    def _listed(self, paths: Sequence[Path]) -> labelling.Order | None:
        for path in paths:
            if not holds_labels(path) and len(commands := labelling.read_list(path)) > 1:
                return labelling.Order([one for one in commands for _ in range(self.takes)], path)
        return None

    def _named(self, folder: Path, name: str) -> list[Path]:
        return self._texts_in(folder).get(spelling_key(name), [])


def _texts_in(folder: Path) -> dict[str, list[Path]]:
    """The files that might be labels or lists, by their names without case or extension."""
    texts: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            texts.setdefault(spelling_key(path.stem), []).append(path)
    return texts
