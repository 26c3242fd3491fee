"""The exported model that this copy of the code came with."""

from os import PathLike
from pathlib import Path

from .folder import EXPORTED_DETECTOR
from .graphs import load_graphs
from .inference import BaseRecogniser
from .speech import SpeechFinder


class Recogniser(BaseRecogniser):
    """slurpfood's `Recogniser`, for a folder that `slurpfood export-model` wrote."""

    def __init__(self, folder: str | PathLike[str], sensitivity: float | None = None) -> None:
        folder = Path(folder).expanduser().absolute()  # the finder opens its file later
        finder = SpeechFinder(folder / EXPORTED_DETECTOR)
        super().__init__(load_graphs(folder, finder), finder, sensitivity, folder)
