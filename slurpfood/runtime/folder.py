"""A model folder's index, and the parts of a model that runs on ONNX graphs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slurpfood_prep.digest import file_digest
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_stored

FORMAT = 1
INDEX = "model.json"
EXPORTED_DETECTOR = "speech.onnx"
SCALE = ".scale"  # ends the name of what a rounded array must be multiplied by
FAULTS = (LookupError, AttributeError, TypeError, ValueError, RuntimeError)


class Part(NamedTuple):
    """A graph, and what was learnt with it. It is kept as `<name>.onnx` and `<name>.npz`."""

    graph: bytes | Path
    description: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def unrounded(self) -> dict[str, np.ndarray]:
        """The arrays, with those that are kept as integers and a scale made floats again."""
        arrays = dict(self.arrays)
        for name in [name for name in arrays if name + SCALE in arrays]:
            arrays[name] = np.multiply(arrays[name], arrays.pop(name + SCALE), dtype=np.float32)
        return arrays


def write_parts(parts: Mapping[str, Part], folder: Path) -> dict[str, Any]:
    """Returns their descriptions, for the index."""
    for name, (graph, _, arrays) in parts.items():
        content = graph if isinstance(graph, bytes) else graph.read_bytes()
        (folder / f"{name}.onnx").write_bytes(content)
        is_rounded = any(key.endswith(SCALE) for key in arrays)  # plain floats do not shrink
        save: Any = np.savez_compressed if is_rounded else np.savez
        save(folder / f"{name}.npz", **arrays)
    return {name: part.description for name, part in parts.items()}


def read_parts(folder: Path, descriptions: Mapping[str, Any]) -> dict[str, Part]:
    return {
        name: Part(folder / f"{name}.onnx", description, _read_arrays(folder / f"{name}.npz"))
        for name, description in descriptions.items()
    }


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as file:
        return dict(file)


def read_index(folder: Path) -> dict[str, Any]:
    if not (folder / INDEX).is_file():
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / INDEX).is_file() else ""
        raise InputError(f"{folder} is not a model folder: it has no {INDEX}.{hint}")
    return read_stored(folder / INDEX, FORMAT)


def checked_index(folder: Path) -> dict[str, Any]:
    """The index, once every file has matched its checksum."""
    index, problems = read_index(folder), []
    with blaming_index(folder):
        for name, checksum in index["sha256"].items():
            if not (folder / name).is_file():
                problems.append(f"{name} is missing")
            elif file_digest(folder / name) != checksum:
                problems.append(f"{name} does not match its checksum")
    refuse(f"The model in {folder} is damaged", problems)
    return index


@contextmanager
def blaming_index(folder: Path, *also: type[Exception]) -> Iterator[None]:
    """Report a failure to rebuild a model as a fault of its model.json, which people can edit."""
    faults: tuple[type[Exception], ...] = (*FAULTS, *also)
    try:
        yield
    except faults as error:
        raise InputError(f"{folder / INDEX} does not describe these weights: {error}") from error
