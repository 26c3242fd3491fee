"""Answers from a saved model, whether a run trained it or `enroll` made it."""

from os import PathLike
from pathlib import Path

from slurpfood.audio.speech import FINDER
from slurpfood.models.index import whole_model
from slurpfood.runtime import graphs
from slurpfood.runtime.answer import Answer
from slurpfood.runtime.folder import blaming_index, read_index
from slurpfood.runtime.inference import BaseRecogniser
from slurpfood.runtime.listening import Model

__all__ = ["Answer", "Recogniser"]


class Recogniser(BaseRecogniser):
    """A model folder, loaded for use. It needs no network and no cache.

    Parameters
    ----------
    folder : path
        A run's `model/`, or what `slurpfood enroll` or `export-model` wrote.
    sensitivity : float, optional
        For a model that `enroll` made, from 0 to 1. Above the usual 0.5 it misses fewer
        commands, and takes more other words for them.

    Attributes
    ----------
    labels : list of str
        The intents that it can answer.
    label_space : Labels or None
        A trained model's target and heads.

    Raises
    ------
    InputError
        If the folder is not a model, is damaged, or is in a newer format.
    """

    def __init__(self, folder: str | PathLike[str], sensitivity: float | None = None) -> None:
        folder = whole_model(Path(folder).expanduser())
        if read_index(folder).get("kind") in graphs.KINDS:
            model = graphs.load_graphs(folder, FINDER)
        else:
            with blaming_index(folder):
                model = _with_torch(folder)
        super().__init__(model, FINDER, sensitivity, folder)
        self.label_space = getattr(model, "label_space", None)


def _with_torch(folder: Path) -> Model:
    """Each kind is slow to import, and so is imported only when needed."""
    from slurpfood.models.folder import load_model
    from slurpfood.models.intent import KIND as TRAINED
    from slurpfood.models.intent import IntentModel

    saved = load_model(folder)
    if saved.kind == TRAINED:
        return IntentModel.from_saved(saved)
    if saved.kind == "slots":
        from slurpfood.models.slots import SlotModel  # which imports transformers

        return SlotModel.from_saved(saved)
    if saved.kind == "sentences":
        from slurpfood.enrolment.sentences.model import SentenceModel

        return SentenceModel.from_saved(saved)
    from slurpfood.enrolment.model import EnrolledModel

    return EnrolledModel.from_saved(saved)
