"""SLURPFOOD's splits of SLURP, written as manifests."""

from pathlib import Path

from slurpfood_prep import published
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import with_durations
from slurpfood_prep.slurp import fetch_slurp, read_slurp
from slurpfood_prep.split_folder import write_split
from slurpfood_prep.splits import SUBSETS, mic, oov

SPLITS = ("original", "oov", "non_oov", "mic")


def prepare_split(
    split: str,
    data_folder: Path | str,
    output_folder: Path | str,
    *,
    audio: bool = True,
    lists: str = "published",
    lists_folder: Path | str | None = None,
    seed: int = 1234,
    max_pairs: int | None = None,
) -> list[str]:
    """Write one split's manifests, and return a line for each unreadable recording."""
    if split not in SPLITS:
        raise InputError(f"There is no split {split!r}. Choose from {', '.join(SPLITS)}.")
    fetch_slurp(Path(data_folder), audio=audio)
    corpus = read_slurp(Path(data_folder))
    tables = {name: corpus[corpus["subset"] == name].drop(columns="subset") for name in SUBSETS}
    if split == "mic":
        tables = mic.headset_twins(tables)
    elif split != "original":
        tables = oov.hold_out(tables, published.OOV_INTENTS)[split == "non_oov"]
    problems: list[str] = []
    for name in tables if audio else ():
        tables[name], unreadable = with_durations(tables[name])
        problems += unreadable
    description = {
        "name": split,
        "control": "non_oov" if split == "oov" else None,
        "published": tuple(map(len, tables.values())) == published.SIZES[split],
    }
    write_split(tables, Path(output_folder), description)
    return problems
