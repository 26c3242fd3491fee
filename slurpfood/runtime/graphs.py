"""Models that run on ONNX graphs alone: every exported one, and most enrolled ones."""

from collections.abc import Mapping
from pathlib import Path

from .commands import Commands
from .encoder import OnnxEncoder
from .enrolled import EnrolledRecogniser
from .folder import Part, blaming_index, checked_index, read_parts
from .listening import Model
from .recogniser import CommandRecogniser
from .speech import SpeechFinder
from .trained import TrainedGraph

ENROLLED, TRAINED = KINDS = "enrolled_onnx", "trained_onnx"
LARGE, SMALL = "large", "small"


def load_graphs(folder: Path, finder: SpeechFinder) -> Model:
    index = checked_index(folder)
    with blaming_index(folder):
        return model_of(index["kind"], read_parts(folder, index["description"]), finder)


def model_of(kind: str, parts: Mapping[str, Part], finder: SpeechFinder) -> Model:
    if kind == TRAINED:
        (part,) = parts.values()
        return TrainedGraph(OnnxEncoder(part.graph), finder, **part.description)
    large_first = [
        CommandRecogniser(commands_of(part), OnnxEncoder(part.graph), finder)
        for part in filter(None, map(parts.get, (LARGE, SMALL)))
    ]
    return EnrolledRecogniser(*large_first)


def commands_of(part: Part) -> Commands:
    return Commands.restored(part.description, part.unrounded())
