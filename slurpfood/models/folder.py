"""A model on disk: complete, checksummed, and read as plain data, which runs no code."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from slurpfood.encoders.base import Backbone, describe_backbone, rebuild_backbone
from slurpfood.models.hyperparams import HYPERPARAMS_FILE, write_hyperparams
from slurpfood.models.index import CARD, replaceable, whole_model, write_index
from slurpfood.runtime.folder import Part, blaming_index, checked_index, write_parts
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import write_text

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
    texts: Mapping[str, str] | None = None,
) -> None:
    """Write a model in place of an earlier one, whole or not at all. Other files are kept.

    `texts` are more files of its own, by name.
    """
    with _rewritten(Path(folder), card) as draft:
        _write_tensors(tensors, draft / WEIGHTS)
        for name, text in (texts or {}).items():
            (draft / name).write_bytes(text.encode())
        for number, backbone in enumerate(backbones):
            own_folder = _backbone_folder(draft, number)
            own_folder.mkdir()
            backbone.save_files(own_folder)
            _write_tensors(backbone.state_dict(), own_folder / WEIGHTS)
        write_index(draft, kind, description, list(map(describe_backbone, backbones)))


def save_graphs(folder: Path, kind: str, parts: Mapping[str, Part], card: str) -> None:
    """`save_model` for one that runs on onnxruntime, and so opens without torch."""
    with _rewritten(folder, card) as draft:
        write_index(draft, kind, write_parts(parts, draft))


def check_replaceable(folder: Path) -> None:
    """Refuse, before any work, a place where `save_model` would fail."""
    replaceable(folder).check_writable()


def holds_model(folder: Path) -> bool:
    """Whether a whole model is there, with every file matching its checksum."""
    try:
        checked_index(whole_model(folder))
    except InputError:
        return False
    return True


def load_model(folder: str | Path) -> SavedModel:
    """Read a model with no network, once every file has matched its checksum."""
    folder = whole_model(Path(folder))
    index = checked_index(folder)
    with blaming_index(folder, SafetensorError):
        backbones = [
            _read_backbone(entry, _backbone_folder(folder, number))
            for number, entry in enumerate(index["backbones"])
        ]
        tensors = load_file(folder / WEIGHTS)
        return SavedModel(index["kind"], index["description"], backbones, tensors, folder)


@contextmanager
def _rewritten(folder: Path, card: str) -> Iterator[Path]:
    with replaceable(folder).rewritten(editable=[CARD, HYPERPARAMS_FILE]) as draft:
        yield draft
        write_text(card, draft / CARD)
        write_hyperparams(draft)


def _read_backbone(entry: Mapping[str, Any], folder: Path) -> Backbone:
    with torch.random.fork_rng(devices=[]):  # new layers draw weights from the caller's generator
        backbone = rebuild_backbone(entry, folder)
    backbone.load_state_dict(load_file(folder / WEIGHTS))
    return backbone.eval()


def _backbone_folder(folder: Path, number: int) -> Path:
    return folder / f"backbone_{number}"


def _write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    own, storages = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        own[name] = tensor.clone() if storage in storages else tensor  # safetensors refuses sharing
        storages.add(storage)
    path.touch()
    mode = path.stat().st_mode  # safetensors would let only the owner read it
    try:
        save_file(own, path)  # straight from the tensors, with no copy in memory
    except SafetensorError as error:  # such as a full disk
        raise OSError(errno.EIO, str(error), str(path)) from error
    path.chmod(mode)
