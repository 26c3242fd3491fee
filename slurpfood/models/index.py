"""Writing a model folder's index, and what may be replaced. It needs no torch."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from slurpfood.runtime.folder import EXPORTED_DETECTOR, FORMAT, INDEX
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_json, write_json
from slurpfood_prep.own_files import OwnFiles, checksums

PRODUCT = "model"
CARD = "README.md"


def write_index(
    draft: Path, kind: str, description: Mapping[str, Any], backbones: Sequence[Any] = ()
) -> None:
    """With the checksums of the files that are there by now."""
    index = {
        "format": FORMAT,
        "kind": kind,
        "made_by": f"slurpfood {version('slurpfood')}",
        "description": description,
        "backbones": backbones,
        "sha256": checksums(draft),
    }
    write_json(index, draft / INDEX)


def whole_model(folder: Path) -> Path:
    return OwnFiles(folder, PRODUCT).whole()


def is_export(folder: Path) -> bool:
    return (folder / EXPORTED_DETECTOR).is_file()


def replaceable(folder: Path, exported: bool = False) -> OwnFiles:
    """The files of the model in a folder, unless that folder is there for something else.

    An export cannot give back the model that it came from, so neither replaces the other.
    """
    whole = whole_model(folder)
    if (whole / INDEX).is_file() and is_export(whole) != exported:
        held = "a model, which an export" if exported else "an export, which a model"
        raise InputError(f"{folder} holds {held} does not replace. Name another folder")
    files = OwnFiles(folder, PRODUCT)
    if files.were_written():
        return files
    index = read_json(folder / INDEX) if (folder / INDEX).is_file() else {}
    if isinstance(index, dict) and "backbones" in index and isinstance(index.get("sha256"), dict):
        return OwnFiles(folder, PRODUCT, unrecorded=index["sha256"])
    others = sorted({path.name for path in folder.glob("[!.]*")} - {CARD})
    refuse(f"{folder} is not a model, so none will be written there. It holds", others)
    return files
