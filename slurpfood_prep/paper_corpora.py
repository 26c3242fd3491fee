"""What the readers of the k-shot paper's corpora, FSC and Grabo, have in common."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from slurpfood_prep import unusable
from slurpfood_prep.errors import InputError, refuse

logger = logging.getLogger(__name__)

PROBLEM = "problem"  # a listing's column: why a row cannot be used, or nothing
WRAPPING_FOLDERS = ("", "*/", "*/*/")  # an archive is often unpacked into a folder of its own name


def corpus_root(folder: str | Path, landmark: str, corpus: str) -> Path:
    """The folder at or just below `folder` in which the pattern `landmark` matches."""
    folder = Path(folder).expanduser().absolute()
    depth = len(Path(landmark).parts)
    for wrapping in WRAPPING_FOLDERS:
        for found in sorted(folder.glob(wrapping + landmark)):
            root = found.parents[depth - 1]
            if "__MACOSX" not in root.relative_to(folder).parts:
                return root
    raise InputError(f"{folder}: has no {landmark}. Download and unpack {corpus} there.")


def rows_of_task(
    rows: pd.DataFrame, intents: int | str, paper_intents: Sequence[str], root: Path
) -> pd.DataFrame:
    """The rows with the first 2 or 4 of the paper's intents, or all of them."""
    if intents == "all":
        return rows
    if str(intents) not in ("2", "4"):
        raise InputError(f"intents must be 2, 4 or all, not {intents!r}")
    wanted, found = paper_intents[: int(intents)], set(rows["intent"])
    refuse(f"{root}: these intents have no recording", [i for i in wanted if i not in found])
    return rows[rows["intent"].isin([*wanted, ""])]  # a row that lost its label may be the task's


def listing_of(root: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """A manifest of rows whose `place` is in `root`, with what their headers add to `PROBLEM`."""
    places = rows["place"].tolist()
    files = {"ID": [place.as_posix() for place in places], "wav": [str(root / p) for p in places]}
    table, problems = unusable.with_checked_durations(pd.DataFrame(files))
    causes = unusable.by_path(problems)
    found = [causes.get(wav, "") for wav in files["wav"]]
    listing = table[["ID", "duration", "wav"]].join(
        rows.drop(columns="place").reset_index(drop=True)
    )
    listing[PROBLEM] = listing[PROBLEM].where(listing[PROBLEM] != "", found)
    refuse_if_broken(listing)
    return unusable.with_distinct_ids(listing)


def refuse_if_broken(listing: pd.DataFrame) -> None:
    unusable.refuse_a_broken_copy(list(filter(None, listing[PROBLEM])), len(listing))


def usable_rows(listing: pd.DataFrame) -> pd.DataFrame:
    """A listing's rows that have no problem. The others are logged."""
    for name, problem in zip(listing["ID"], listing[PROBLEM], strict=True):
        if problem:
            logger.warning("The row %s is left out. %s", name, problem)
    return listing[listing[PROBLEM] == ""].drop(columns=PROBLEM).reset_index(drop=True)
