"""A folder of recordings, `FOLDER/<speaker>/<intent>/<recording>`, as a manifest."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from slurpfood_prep.audio_files import AUDIO_EXTENSIONS, audio_files, composed
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.headers import duration
from slurpfood_prep.lengths import check_length
from slurpfood_prep.patterns import read_names
from slurpfood_prep.stretches import UNDECODED_BYTE, Stretch
from slurpfood_prep.text import APOSTROPHE

LAYOUT = "<speaker>/<intent>/<recording>"
SPEECH_COMMANDS = "{intent}/{speaker}_nohash_{take}"
SPEECH_COMMANDS_NOISE = "_background_noise_"
SWAPPED_ADVICE = 'Put the speakers outside, or give enroll --pattern "{intent}/{speaker}/{take}".'
# Direction marks and the like, which keyboards add unseen. Joiners stay, as they shape letters.
UNSEEN_MARK = re.compile(r"[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
WORD_BREAK = re.compile(r"[ _\u200c\u200d-]+")


class Entry(NamedTuple):
    """A recording within a folder. Its `place` may end as the name of a `Stretch` does."""

    place: Path
    speaker: str
    intent: str


def read_folder(folder: str | Path, pattern: str | None = None) -> pd.DataFrame:
    """List the recordings in `folder/<speaker>/<intent>/`, in name order.

    Hidden files, notes and pictures are passed over. An intent is the same however each speaker's
    folder for it was typed: its Unicode normal form, spacing, apostrophes and letter case.
    Speech Commands' layout is known too. Any other needs a `pattern` for the end of each path, such
    as `{intent}_{speaker}_{take}`.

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
    return labelled_manifest(folder, entries_of(folder, places_in(folder), pattern))


def places_in(folder: Path) -> list[Path]:
    """Where each recording lies within a corpus's folder."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    places = [path.relative_to(folder) for path in audio_files(folder)]
    if not places:
        raise InputError(f"{folder}: holds no recordings; they belong in {LAYOUT}")
    garbled = [ascii(str(place)) for place in places if UNDECODED_BYTE.search(str(place))]
    refuse(f"{folder}: rename these, as their names are not in this computer's encoding", garbled)
    return places


def entries_of(folder: Path, places: Sequence[Path], pattern: str | None = None) -> list[Entry]:
    """The speaker and intent of each recording, by its folders or by its name."""
    if not pattern and (words := speech_commands_among(places)):
        pattern, places = SPEECH_COMMANDS, words
    if not pattern:
        _check_depth(folder, places)
        return [Entry(place, *place.parts[:2]) for place in places]
    pattern = _without_extension(Path(pattern.replace("\\", "/")))
    depth = pattern.count("/") + 1
    names = [_without_extension(Path(*place.parts[-depth:])) for place in places]
    readings = read_names(names, pattern, folder)
    return [Entry(place, *reading) for place, reading in zip(places, readings, strict=True)]


def speech_commands_among(places: Sequence[Path]) -> list[Path]:
    """In Speech Commands' layout, all but its minutes of background noise. In any other, none."""
    if not any(len(place.parts) == 2 and "_nohash_" in place.name for place in places):
        return []
    return [place for place in places if place.parts[0] != SPEECH_COMMANDS_NOISE]


def labelled_manifest(folder: Path, entries: Sequence[Entry]) -> pd.DataFrame:
    """`manifest_of` the entries, with each intent in one spelling."""
    speakers = [_tidy(entry.speaker) for entry in entries]
    intents = _one_spelling([entry.intent for entry in entries], parents=speakers)
    return manifest_of(folder, [entry.place for entry in entries], speaker=speakers, intent=intents)


def manifest_of(folder: Path, places: Sequence[Path], **labels: Sequence[str]) -> pd.DataFrame:
    """A manifest of the recordings at `places` in `folder`, which also serve as their IDs."""
    seconds, problems = [], []
    paths = [str(Stretch.of(folder / place)) for place in places]
    for path in paths:
        try:
            seconds.append(duration(path))
            check_length(seconds[-1], path)
        except InputError as error:
            problems.append(str(error))
    refuse(f"{folder}: mend or remove these recordings", problems)
    columns = {"ID": [place.as_posix() for place in places], "duration": seconds, "wav": paths}
    return pd.DataFrame(columns | labels)


def _without_extension(path: Path) -> str:
    is_audio = path.suffix.lower() in AUDIO_EXTENSIONS
    return composed((path.with_suffix("") if is_audio else path).as_posix())


def _check_depth(folder: Path, places: Sequence[Path]) -> None:
    depths = {len(place.parts) for place in places}
    hint = ""
    if depths == {1}:
        hint = (
            ". To enrol them as they are, give single takes a --pattern such as "
            '"{intent}_{speaker}_{take}", and long sessions their labels or a commands.txt'
        )
    elif depths == {2}:
        hint = ". If they are all one speaker's, move their folders into one named for her"
    elif depths == {4} and len({place.parts[0] for place in places}) == 1:
        hint = f". Did you mean {folder / places[0].parts[0]}? They are"
    misplaced = [str(place) for place in places if len(place.parts) != 3]
    refuse(f"{folder}: these recordings are not in {LAYOUT}{hint}", misplaced)


def _one_spelling(names: Sequence[str], parents: Sequence[str]) -> list[str]:
    """Respell each folder's name as the commonest of those that a person would call the same.

    Two spellings stay apart where one parent holds both, as a language may need the contrast.

    >>> _one_spelling(["Open", "open", "open ", "Sip", "sip"], parents=["a", "b", "c", "a", "a"])
    ['open', 'open', 'open', 'Sip', 'sip']
    """
    tidy = pd.Series([_tidy(name) for name in names])
    plain = tidy.map(lambda name: APOSTROPHE.sub("'", WORD_BREAK.sub(" ", name.lower())))
    side_by_side = tidy.groupby([plain, pd.Series(parents)]).transform("nunique") > 1
    commonest = tidy.groupby(plain).transform(lambda same: same.mode()[0])
    return tidy.where(plain.isin(plain[side_by_side]), commonest).tolist()


def _tidy(name: str) -> str:
    return " ".join(composed(UNSEEN_MARK.sub("", name)).split())
