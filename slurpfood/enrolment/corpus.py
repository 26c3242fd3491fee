"""Recordings as they come, in any layout that `enroll` takes, as a manifest."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from slurpfood.enrolment.sessions import Sessions
from slurpfood.kshot.corpus import check_intents, read_corpus
from slurpfood_prep.audio_files import AUDIO_EXTENSIONS
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.recordings import Entry, entries_of, labelled_manifest, places_in


def read_recordings(
    source: Path,
    pattern: str | None = None,
    tiers: Sequence[str] = (),
    commands: Path | None = None,
    takes: int = 1,
) -> pd.DataFrame:
    """A manifest, one session, or a folder of sessions and of single takes.

    `pattern` names the parts of each take's path. The rest are as `Sessions` describes them.
    """
    source = source.expanduser().absolute()
    if not source.is_file():
        folder, places = source, places_in(source)
    elif source.suffix.lower() in AUDIO_EXTENSIONS:
        folder, places = source.parent, [Path(source.name)]
    else:
        return read_corpus(source)
    if pattern:
        entries = entries_of(folder, places, pattern)
    else:
        entries = _entries(
            Sessions(folder, tiers, commands and commands.expanduser(), takes), places
        )
    return check_intents(labelled_manifest(folder, entries), source)


def _entries(sessions: Sessions, places: Sequence[Path]) -> list[Entry]:
    folder = sessions.folder
    long = {place for place in places if sessions.is_session(place)}
    single = [place for place in places if place not in long]
    if long or len(places) == 1:
        refuse(
            f"{folder}: put labels of the same name beside these (.txt, .TextGrid or .eaf), or "
            "list the commands in order in commands.txt",
            [str(place) for place in single if len(place.parts) <= 2],
        )
    elif sessions.commands or sessions.tiers:
        raise InputError(f"{folder}: --commands and --tier are for long sessions, and it has none")
    return [*entries_of(folder, single), *sessions.entries(sorted(long))]
