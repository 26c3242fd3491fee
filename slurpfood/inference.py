"""Answers from a saved model, whether a run trained it or `enroll` made it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slurpfood.audio import SAMPLE_RATE, as_clip, load_audio
from slurpfood.models.folder import SavedModel, blaming_index, load_model
from slurpfood.models.intent import KIND as TRAINED
from slurpfood.models.intent import IntentModel
from slurpfood_prep.errors import InputError

SAMPLES_AT_ONCE = 30 * SAMPLE_RATE

Answerer = Callable[[Sequence[np.ndarray]], Sequence[tuple[str | None, float]]]


class Answer(NamedTuple):
    """An intent, or None for "not understood", and a confidence between 0 and 1."""

    intent: str | None
    confidence: float


class Recogniser:
    """A model folder, loaded for use. It needs no network and no cache.

    Parameters
    ----------
    folder : path
        A run's `model/`, or what `slurpfood enroll` wrote.

    Attributes
    ----------
    labels : list of str
        The intents that it can answer.

    Raises
    ------
    InputError
        If the folder is not a model, is damaged, or is in a newer format.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        saved = load_model(Path(folder).expanduser())
        with blaming_index(saved.folder):
            self.labels, self._answer = _labels_and_answerer(saved)

    def recognise(self, audio: str | PathLike[str] | ArrayLike, rate: int = SAMPLE_RATE) -> Answer:
        """The intent of one recording.

        Parameters
        ----------
        audio : path or array_like
            A file in any format, or samples as `[time]`, `[time, channels]` or `[channels, time]`.
        rate : int
            The samples' rate in Hz. A file states its own.
        """
        if isinstance(audio, str | PathLike):
            clip = load_audio(Path(audio).expanduser())
        else:
            clip = as_clip(audio, rate)
        return Answer(*self._answer([clip])[0])

    def recognise_files(
        self, paths: Iterable[str | PathLike[str]]
    ) -> Iterator[Answer | InputError]:
        """Each file's answer, or why it cannot be used, in order. Faster than one by one."""
        waiting: list[np.ndarray] = []
        for path in paths:
            try:
                waiting.append(load_audio(Path(path).expanduser()))
            except InputError as error:
                yield from self._answer_and_clear(waiting)
                yield error
            if sum(map(len, waiting)) >= SAMPLES_AT_ONCE:
                yield from self._answer_and_clear(waiting)
        yield from self._answer_and_clear(waiting)

    def _answer_and_clear(self, clips: list[np.ndarray]) -> list[Answer]:
        answers = [Answer(*answer) for answer in self._answer(clips)]
        clips.clear()
        return answers


def _labels_and_answerer(saved: SavedModel) -> tuple[list[str], Answerer]:
    if saved.kind == TRAINED:
        trained = IntentModel.from_saved(saved)
        return trained.labels, lambda clips: [_likeliest(trained, clip) for clip in clips]
    from slurpfood.enrolment.model import EnrolledModel  # slow to import, so only when needed

    enrolled = EnrolledModel.from_saved(saved)
    return enrolled.labels, enrolled.recognise


def _likeliest(model: IntentModel, clip: np.ndarray) -> Answer:
    # A trained model has no class for "nothing", and would give silence its commonest label.
    if not clip.any():
        return Answer(None, 0.0)
    probabilities = model.log_probabilities([clip])[0].exp()
    return Answer(model.labels[int(probabilities.argmax())], float(probabilities.max()))
