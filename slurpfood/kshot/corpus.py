"""The corpora that a grid runs on, read and checked."""

from pathlib import Path

import pandas as pd

from slurpfood.kshot.draws import Subsets
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.grabo import read_grabo
from slurpfood_prep.leaks import find_leaks
from slurpfood_prep.manifest import has_pairs, read_manifest
from slurpfood_prep.recordings import SWAPPED_ADVICE, read_folder

PAPER_CORPORA = {"fsc": read_fsc, "grabo": read_grabo}


def read_corpus(
    source: str | Path, corpus: str = "own", intents: int | str = "all"
) -> pd.DataFrame:
    """FSC, Grabo, or one's `own` folder or manifest, with a `speaker` and `intent` in each row."""
    source = Path(str(source)).expanduser()
    if corpus in PAPER_CORPORA:
        return PAPER_CORPORA[corpus](source, intents)
    if corpus != "own":
        raise InputError(f"corpus is {corpus!r}, but must be own, {' or '.join(PAPER_CORPORA)}")
    if intents != "all":
        raise InputError(f"intents is {intents!r}, but only FSC and Grabo have tasks to choose")
    rows = _labelled_manifest(source) if source.is_file() else read_folder(source)
    return check_intents(rows, source)


def check_intents(rows: pd.DataFrame, source: Path) -> pd.DataFrame:
    """The rows, if they have intents to tell apart."""
    if rows["intent"].nunique() < 2:
        only, hint = rows["intent"].iloc[0], ""
        if source.is_dir() and rows["speaker"].nunique() > 1:
            hint = (
                f". If {only} is the speaker, the folders are the wrong way round. {SWAPPED_ADVICE}"
            )
        raise InputError(f"{source}: has one intent, {only}, but needs two{hint}")
    return rows


def check_subsets(subsets: Subsets) -> None:
    """Refuse held-out speakers who would score too low or too high whatever the system."""
    untaught = set(subsets.test["intent"]) - set(subsets.train["intent"])
    refuse("No training speaker has these intents of the test speakers", sorted(untaught))
    leaks = find_leaks(subsets._asdict())
    refuse(
        "These held-out recordings are also under another speaker. Remove one of each pair",
        (leaks["recording"] + " is a copy of " + leaks["twin"]).tolist(),
    )


def _labelled_manifest(path: Path) -> pd.DataFrame:
    rows = read_manifest(path)
    refuse(f"{path} needs these columns", [c for c in ("speaker", "intent") if c not in rows])
    refuse(f"{path}: these rows have no speaker", rows["ID"][rows["speaker"] == ""].tolist())
    if has_pairs(rows):
        raise InputError(f"{path}: holds pairs of recordings, but k-shot intents need single ones")
    return rows
