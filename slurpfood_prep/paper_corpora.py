"""What the readers of the k-shot paper's corpora, FSC and Grabo, have in common."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from slurpfood_prep.errors import InputError, refuse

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
    return rows[rows["intent"].isin(wanted)]
