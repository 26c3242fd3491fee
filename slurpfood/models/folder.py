"""A model on disk: complete, checksummed, and read as JSON and safetensors alone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from slurpfood.encoders.base import Backbone, describe_backbone, rebuild_backbone
from slurpfood.models.hyperparams import HYPERPARAMS_FILE, write_hyperparams
from slurpfood_prep.digest import file_digest
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_json, read_stored, write_json, write_text
from slurpfood_prep.own_files import OwnFiles, checksums

FORMAT = 1
PRODUCT = "model"
INDEX = "model.json"
CARD = "README.md"
WEIGHTS = "weights.safetensors"


class SavedModel(NamedTuple):
    """What `save_model` was given, and the folder that it came from."""

    kind: str
    description: dict[str, Any]
    backbones: list[Backbone]
    tensors: dict[str, Tensor]
    folder: Path

    def expect(self, kind: str) -> None:
        if self.kind != kind:
            raise InputError(f"{self.folder}: this model is {self.kind!r}, not {kind!r}")


def save_model(
    folder: str | Path,
    kind: str,
    description: Mapping[str, Any],
    backbones: Sequence[Backbone],
    tensors: Mapping[str, Tensor],
    card: str,
) -> None:
    """Write a model in place of an earlier one, whole or not at all. Other files are kept."""
    with _replaceable(Path(folder)).rewritten(editable=[CARD, HYPERPARAMS_FILE]) as draft:
        _write_tensors(tensors, draft / WEIGHTS)
        for number, backbone in enumerate(backbones):
            own_folder = _backbone_folder(draft, number)
            own_folder.mkdir()
            backbone.save_files(own_folder)
            _write_tensors(backbone.state_dict(), own_folder / WEIGHTS)
        index = {
            "format": FORMAT,
            "kind": kind,
            "made_by": f"slurpfood {version('slurpfood')}",
            "description": description,
            "backbones": list(map(describe_backbone, backbones)),
            "sha256": checksums(draft),
        }
        write_json(index, draft / INDEX)
        write_text(card, draft / CARD)
        write_hyperparams(draft)


def check_replaceable(folder: Path) -> None:
    """Refuse, before any work, a place where `save_model` would fail."""
    _replaceable(folder).check_writable()


def holds_model(folder: Path) -> bool:
    """Whether a whole model is there, with every file matching its checksum."""
    try:
        _checked_index(_whole(folder))
    except InputError:
        return False
    return True


def load_model(folder: str | Path) -> SavedModel:
    """Read a model with no network, once every file has matched its checksum."""
    folder = _whole(Path(folder))
    index = _checked_index(folder)
    with blaming_index(folder):
        backbones = [
            _read_backbone(entry, _backbone_folder(folder, number))
            for number, entry in enumerate(index["backbones"])
        ]
        tensors = load_file(folder / WEIGHTS)
        return SavedModel(index["kind"], index["description"], backbones, tensors, folder)


@contextmanager
def blaming_index(folder: Path) -> Iterator[None]:
    """Report a failure to rebuild a model as a fault of its model.json, which people can edit."""
    try:
        yield
    except (
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        RuntimeError,
        SafetensorError,
    ) as error:
        raise InputError(f"{folder / INDEX} does not describe these weights: {error}") from error


def _whole(folder: Path) -> Path:
    return OwnFiles(folder, PRODUCT).whole()


def _replaceable(folder: Path) -> OwnFiles:
    """The files of the model in a folder, unless that folder is there for something else."""
    files = OwnFiles(folder, PRODUCT)
    if files.were_written():
        return files
    index = read_json(folder / INDEX) if (folder / INDEX).is_file() else {}
    if isinstance(index, dict) and "backbones" in index and isinstance(index.get("sha256"), dict):
        return OwnFiles(folder, PRODUCT, unrecorded=index["sha256"])
    others = sorted({path.name for path in folder.glob("[!.]*")} - {CARD})
    refuse(f"{folder} is not a model, so none will be written there. It holds", others)
    return files


def _checked_index(folder: Path) -> dict[str, Any]:
    if not (folder / INDEX).is_file():
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / INDEX).is_file() else ""
        raise InputError(f"{folder} is not a model folder: it has no {INDEX}.{hint}")
    index = read_stored(folder / INDEX, FORMAT)
    with blaming_index(folder):
        _check_files(folder, index["sha256"])
    return index


def _check_files(folder: Path, expected: Mapping[str, str]) -> None:
    problems = []
    for name, checksum in expected.items():
        if not (folder / name).is_file():
            problems.append(f"{name} is missing")
        elif file_digest(folder / name) != checksum:
            problems.append(f"{name} does not match its checksum")
    refuse(f"The model in {folder} is damaged", problems)


def _read_backbone(entry: Mapping[str, Any], folder: Path) -> Backbone:
    with torch.random.fork_rng(devices=[]):  # new layers draw weights from the caller's generator
        backbone = rebuild_backbone(entry, folder)
    backbone.load_state_dict(load_file(folder / WEIGHTS))
    return backbone.eval()


def _backbone_folder(folder: Path, number: int) -> Path:
    return folder / f"backbone_{number}"


def _write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    # Cloned, as safetensors refuses tensors that share memory.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    path.write_bytes(save(copies))
