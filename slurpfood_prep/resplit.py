"""The same kinds of split for any labelled corpus, each with its control."""

from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.manifest import (
    atom_columns,
    check_spelling,
    read_manifest,
    without_blank_durations,
)
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.slurp import holds_slurp
from slurpfood_prep.split_folder import holds_split, read_description, read_split, write_split
from slurpfood_prep.splits import CONTROLS
from slurpfood_prep.splits.kinds import KINDS, split_table
from slurpfood_prep.tables import column_key


def split_corpus(
    kind: str, corpus: Path, output_folder: Path, atoms: str = "", seed: int = 1234, **options: Any
) -> list[Path]:
    """Write `split_table`'s split, and its control in `control` inside it. Returns those folders.

    Parameters
    ----------
    corpus
        A manifest, a folder of manifests or of recordings, or Fluent Speech Commands.
    atoms
        Column names with commas between them.
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of split {kind!r}. Choose from {', '.join(KINDS)}.")
    folders = {kind: output_folder}
    if kind in CONTROLS:
        folders[CONTROLS[kind]] = output_folder / "control"
    for folder in folders.values():
        replaced = [folder / f"{name}.csv" for name in read_description(folder).get("sizes", ())]
        if any(corpus.resolve() in (path.resolve(), folder.resolve()) for path in replaced):
            raise InputError(f"{corpus} would be overwritten. Choose another output folder.")
    table = _read_corpus(corpus).drop(columns="subset", errors="ignore")  # rows are dealt afresh
    columns = [column_key(name) for name in atoms.split(",") if name.strip()] or atom_columns(table)
    check_spelling({str(corpus): table}, columns)
    try:
        splits = split_table(kind, table, atoms=columns, seed=seed, **options)
    except InputError as error:
        raise InputError(f"{corpus}: {error}") from error
    for split, (name, folder) in zip(splits, folders.items(), strict=True):
        about = {"name": name, "control": CONTROLS.get(name), "published": False}
        write_split(split, folder, about | {"seed": seed, "atoms": columns})
    return list(folders.values())


def _read_corpus(path: Path) -> pd.DataFrame:
    if not path.is_dir():
        return without_blank_durations(read_manifest(path))
    if holds_split(path):
        table = pd.concat(read_split(path).values(), ignore_index=True)
        refuse(
            f"{path}: these IDs are in two manifests",
            table["ID"][table["ID"].duplicated()].tolist(),
        )
        return without_blank_durations(
            table.fillna(dict.fromkeys(table.columns.drop("duration"), ""))
        )
    if holds_slurp(path):
        raise InputError(
            f"{path} is in SLURP's layout. Write its manifests with `slurpfood prepare original`, "
            "and split their folder."
        )
    is_fsc = any(path.glob("data/train_data.csv")) or any(path.glob("*/data/train_data.csv"))
    return read_fsc(path) if is_fsc else read_folder(path)
