"""Answers from a saved model, whether a run trained it or `enroll` made it."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from slurpfood.audio import SAMPLE_RATE, as_clip, load_audio
from slurpfood.audio.speech import FINDER
from slurpfood.models.folder import SavedModel, blaming_index, load_model
from slurpfood.models.intent import KIND as TRAINED
from slurpfood.models.intent import IntentModel
from slurpfood.runtime.answer import Answer, Heard
from slurpfood.runtime.listening import WAKE_SECONDS, listen
from slurpfood.runtime.pipes import RawFormat
from slurpfood.runtime.recogniser import checked_sensitivity
from slurpfood.runtime.streams import Source, open_stream
from slurpfood_prep.errors import InputError

if TYPE_CHECKING:
    from slurpfood.enrolment.model import EnrolledModel

SAMPLES_AT_ONCE = 30 * SAMPLE_RATE


class Recogniser:
    """A model folder, loaded for use. It needs no network and no cache.

    Parameters
    ----------
    folder : path
        A run's `model/`, or what `slurpfood enroll` wrote.
    sensitivity : float, optional
        For a model enrolled from recordings, from 0 to 1. Above the usual 0.5 it misses fewer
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
        saved = load_model(Path(folder).expanduser())
        with blaming_index(saved.folder):
            self._model = _model_of(saved)
        if sensitivity is not None:
            if not hasattr(self._model, "sensitivity"):
                raise InputError(f"{folder}: sensitivity needs a model enrolled from recordings")
            self._model.sensitivity = checked_sensitivity(sensitivity)
        self.labels = self._model.labels
        self.label_space = self._model.label_space if isinstance(self._model, IntentModel) else None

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
        return self.recognise_clips([clip])[0]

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

    def recognise_clips(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """An answer for each clip from `load_audio` or `as_clip`."""
        return self._model.recognise(clips)

    def listen(
        self,
        source: Source = None,
        rate: int = SAMPLE_RATE,
        *,
        device: str | int | None = None,
        wake: str | None = None,
        wake_seconds: float = WAKE_SECONDS,
        pause: float | None = None,
    ) -> Iterator[Heard]:
        """Each command as soon as it is heard, with its `start` and `end` in seconds.

        Parameters
        ----------
        source : path, "-", array or iterable of arrays, optional
            A file of any length, standard input, or samples. By default, the microphone.
        rate : int
            Of samples that do not state their own, in Hz.
        device : str or int, optional
            A microphone's number, or part of its name.
        wake : str, optional
            Give only the commands that begin within `wake_seconds` of this one.
        pause : float, optional
            The seconds of quiet that end an utterance.
        """
        blocks = open_stream(source, device, RawFormat(rate))
        return listen(self._model, FINDER, blocks, wake, wake_seconds, pause)

    def _answer_and_clear(self, clips: list[np.ndarray]) -> list[Answer]:
        answers = self.recognise_clips(clips)
        clips.clear()
        return answers


def _model_of(saved: SavedModel) -> "IntentModel | EnrolledModel":
    if saved.kind == TRAINED:
        return IntentModel.from_saved(saved)
    if saved.kind == "slots":
        from slurpfood.models.slots import SlotModel  # which imports transformers

        return SlotModel.from_saved(saved)
    from slurpfood.enrolment.model import EnrolledModel  # slow to import, so only when needed

    return EnrolledModel.from_saved(saved)
