"""A split on disk: train.csv, dev.csv, test*.csv, and split.json, which says what they are."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_stored, require_folder, write_json
from slurpfood_prep.manifest import SPELT_COLUMNS, check_spelling, read_manifest, write_manifest
from slurpfood_prep.own_files import OwnFiles
from slurpfood_prep.splits import Split

FORMAT = 1
DESCRIPTION = "split.json"
SUFFIXES = (".csv", ".tsv", ".json")
DEV_NAMES = ("dev", "valid", "validation", "val")


def describe(split: Split, about: dict[str, Any]) -> dict[str, Any]:
    """What split.json holds for a split. One with an empty part is refused."""
    sizes = {name: len(table) for name, table in split.items()}
    if empty := [name for name, size in sizes.items() if not size]:
        raise InputError(f"The corpus has no rows that suit this split's {' or '.join(empty)}")
    return {"format": FORMAT, **about, "sizes": sizes}


def write_split(split: Split, folder: Path, description: dict[str, Any]) -> None:
    """Write a split, replacing an earlier one but no file of the user's own."""
    description = describe(split, description)
    earlier = read_description(folder).get("sizes", {})
    paths = {name: folder / f"{name}.csv" for name in (*earlier, *split)}
    refuse(
        "Choose another output folder, as this would overwrite files that slurpfood did not write",
        [str(path) for name, path in paths.items() if name not in earlier and path.exists()],
    )
    with _own_files(folder, earlier).rewritten() as draft:
        write_json(description, draft / DESCRIPTION)
        for name, table in split.items():
            write_manifest(table, draft / paths[name].name)


def holds_split(folder: Path) -> bool:
    return "train" in _manifests_in(folder)


def read_split(folder: Path, data_root: Path | str | None = None) -> Split:
    """The manifests in a folder, by name. `data_root` is as for `read_manifest`."""
    require_folder(folder)
    found = _manifests_in(folder)
    names = ["train", "dev", *([name for name in found if name.startswith("test")] or ["test"])]
    refuse(f"{folder} lacks", [f"{name}.csv" for name in names if name not in found])
    split = {name: read_manifest(found[name], data_root) for name in names}
    check_spelling({str(found[name]): split[name] for name in names}, SPELT_COLUMNS)
    return split


def read_described_split(
    folder: Path, data_root: Path | str | None = None
) -> tuple[Split, dict[str, Any]]:
    """A split and its description. Lists that were cut or added to no longer count as published."""
    split, description = read_split(folder, data_root), read_description(folder)
    if description.get("published") and describe(split, description) != description:
        description = describe(split, description | {"published": False})
    return split, description


def read_description(folder: Path) -> dict[str, Any]:
    """The contents of split.json, or nothing if the user made the split by other means."""
    path = _own_files(folder).whole() / DESCRIPTION
    return read_stored(path, FORMAT) if path.is_file() else {}


def _own_files(folder: Path, earlier: Collection[str] = ()) -> OwnFiles:
    names = [DESCRIPTION, *(f"{name}.csv" for name in earlier)] if earlier else []
    return OwnFiles(folder, "split", dict.fromkeys(names, ""))


def _manifests_in(folder: Path) -> dict[str, Path]:
    """Each subset in the first format that has it, so that a `test_scores.json` is passed over."""
    paths = sorted(_own_files(folder).whole().glob("*"))
    found: dict[str, Path] = {}
    for suffix in SUFFIXES:
        own = {path.stem.lower(): path for path in paths if path.suffix.lower() == suffix}
        devs = [own[name] for name in DEV_NAMES if name in own]
        if any(name.startswith("test") for name in found):
            own = {name: path for name, path in own.items() if not name.startswith("test")}
        found = own | ({"dev": devs[0]} if devs else {}) | found
    return found
