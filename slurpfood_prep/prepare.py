"""The named splits: SLURPFOOD's, of SLURP or any corpus in its layout, and the coffee orders'."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slurpfood_prep import coffee, published, unusable
from slurpfood_prep.entities import ENTITIES, check_entities
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import has_pairs
from slurpfood_prep.slurp import fetch_slurp, list_slurp
from slurpfood_prep.split_folder import describe, write_split
from slurpfood_prep.splits import (
    CONTROLS,
    DIVERGENCE,
    SUBSETS,
    Split,
    cg,
    double_action,
    length,
    mic,
    oov,
    slot_cg,
)
from slurpfood_prep.splits.sampling import without_leaks

SLURP_SPLITS: tuple[str, ...] = (
    "original",
    "oov",
    "non_oov",
    "cg",
    "non_cg",
    "da_cg",
    "da_non_cg",
    "mic",
)
SLURP_SPLITS += ("slot_cg", "non_slot_cg", "length", "non_length")
SPLITS = (*SLURP_SPLITS, *coffee.SPLITS)


def prepare_split(
    split: str,
    data_folder: Path | str,
    output_folder: Path | str,
    *,
    audio: bool = True,
    **options: Any,
) -> list[str]:
    """Write the manifests and split.json of `build_split`, with durations from the audio's headers.

    Returns
    -------
    list of str
        Why each unusable row is so. Training and dev rows among them are not written. Test rows
        are, and split.json names them, so that a run counts them as wrong.
    """
    options.setdefault("cache_folder", output_folder)
    tables, description = build_split(split, data_folder, audio=audio, **options)
    problems = []
    for name in tables if audio else ():
        tables[name], unreadable = unusable.with_checked_durations(tables[name])
        problems += unreadable
    rows = description.get(unusable.KEY, [])
    listed = sum(map(len, tables.values())) + len(rows)
    found = [*unusable.repeated_rows(tables), *unusable.rows_with_problems(tables, problems)]
    rows = unusable.once_each([*rows, *found])
    causes = [row["cause"] for row in rows]
    unusable.refuse_a_broken_copy(causes, listed)
    unusable.log_unusable(rows)
    if rows:
        description[unusable.KEY] = rows
    tables = unusable.without(tables, rows, unusable.LEFT_OUT)
    write_split(tables, Path(output_folder).expanduser(), description)
    return causes


def build_split(
    split: str,
    data_folder: Path | str,
    *,
    audio: bool = True,
    lists: str = "published",
    lists_folder: Path | str | None = None,
    seed: int = 1234,
    divergence: float = DIVERGENCE,
    max_pairs: int | None = None,
    cache_folder: Path | str | None = None,
) -> tuple[Split, dict[str, Any]]:
    """One split's rows, with durations of 0, and its description. Fetches a missing corpus.

    Parameters
    ----------
    split
        One of `SPLITS`.
    audio
        If false, the annotations are enough.
    lists, lists_folder
        For CG and double action: "published", downloaded or from this folder, or "generated".
    seed
        Picks the rows of generated lists. A split and its control need the same one.
    divergence
        The compound divergence that generated CG lists aim for.
    max_pairs
        Caps the double-action training pairs. Dev shrinks in proportion; the test stays whole.
    cache_folder
        Where the noisy copies of `coffee`'s test go. By default, `data_folder`.
    """
    if split not in SPLITS:
        raise InputError(f"There is no split {split!r}. Choose from {', '.join(SPLITS)}.")
    if lists not in ("published", "generated"):
        raise InputError(f"lists is {lists!r}. Choose published or generated.")
    if max_pairs is not None and not isinstance(max_pairs, int):
        raise InputError(f"max_pairs is {max_pairs!r}, and must be a whole number")
    data_folder = Path(data_folder).expanduser()
    if split in coffee.SPLITS:
        folders = data_folder.absolute(), Path(cache_folder or data_folder).expanduser().absolute()
        return coffee.build_coffee_split(split, *folders, audio, seed, divergence)
    fetch_slurp(data_folder, audio=audio)
    listing = list_slurp(data_folder)
    is_repeat = listing["wav"].duplicated()
    corpus, repeats = listing[~is_repeat].reset_index(drop=True), listing[is_repeat]
    unusable.refuse_a_broken_copy(list(map(unusable.listed_again, repeats["wav"])), len(listing))

    description: dict[str, Any] = {"name": split, "control": CONTROLS.get(split)}
    if split.startswith("da_"):  # a pair is not tagged
        corpus = corpus.drop(columns=ENTITIES, errors="ignore")
    if split in published.SIZES:
        tables = _computed(split, listing[~is_repeat | (listing["subset"] == "test")])
        description["published"] = tuple(map(len, tables.values())) == published.SIZES[split]
    elif split in published.LISTS and lists == "published":
        folder = Path(lists_folder).expanduser() if lists_folder else None
        tables, description["published"] = published.listed_split(split, corpus, folder)
    else:
        tables = _generated(split, corpus, seed, divergence)
        description |= {"published": False, "seed": seed}
    if max_pairs is not None and has_pairs(tables["train"]) and max_pairs < len(tables["train"]):
        tables = double_action.cap_pairs(tables, max_pairs, np.random.default_rng(seed))
        description |= {"published": False, "seed": seed}
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    if left_out := _left_out(repeats, tables):
        description[unusable.KEY] = left_out
    return tables, describe(tables, description)


def _left_out(repeats: pd.DataFrame, tables: Split) -> list[unusable.Unusable]:
    """The repeated rows, but for those that stay in a test set to count as wrong."""
    for table in tables.values():
        repeats = repeats[~repeats["ID"].isin(table["ID"])]
    return [
        unusable.unusable_row(subset, name, unusable.listed_again(wav), unusable.LEFT_OUT)
        for subset, name, wav in repeats[["subset", "ID", "wav"]].to_numpy()
    ]


def _official(corpus: pd.DataFrame) -> Split:
    return {name: corpus[corpus["subset"] == name].drop(columns="subset") for name in SUBSETS}


def _computed(split: str, corpus: pd.DataFrame) -> Split:
    if split == "original":
        return _official(corpus)
    if split == "mic":
        return mic.headset_twins(_official(corpus))
    shifted, control = oov.hold_out(_official(corpus), published.OOV_INTENTS)
    return shifted if split in CONTROLS else control


def _generated(split: str, corpus: pd.DataFrame, seed: int, divergence: float) -> Split:
    random = np.random.default_rng(seed)
    if split.startswith("da_"):
        shifted, control = double_action.hold_out_pairings(without_leaks(_official(corpus)), random)
    elif split.endswith("length"):
        shifted, control = length.hold_out_long(without_leaks(_official(corpus)), random)
    elif split.endswith("slot_cg"):
        check_entities({"The corpus": corpus})
        shifted, control = slot_cg.recombine_slots(corpus.drop(columns="subset"), random)
    else:
        pooled = corpus.drop(columns="subset")
        shifted, control = cg.recombine(pooled, ["scenario", "action"], random, divergence)
    return shifted if split in CONTROLS else control
