"""A loaded model of any kind, put to files, arrays and streams."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from slurpfood_prep.errors import InputError

from .answer import Answer, Heard
from .clips import SAMPLE_RATE, as_clip
from .listening import Model, listen
from .loading import load_audio
from .recogniser import checked_sensitivity
from .settings import PAUSE_SECONDS, WAKE_SECONDS, RawFormat
from .speech import SpeechFinder
from .streams import Source, open_stream

SAMPLES_AT_ONCE = 30 * SAMPLE_RATE


class BaseRecogniser:
    """What slurpfood's `Recogniser` and an export's have in common: all but opening the folder."""

    def __init__(
        self, model: Model, finder: SpeechFinder, sensitivity: float | None, folder: Path
    ) -> None:
        if sensitivity is not None:
            if not hasattr(model, "sensitivity"):
                raise InputError(f"{folder}: sensitivity needs a model that enroll made")
            model.sensitivity = checked_sensitivity(sensitivity)
        self._model, self._finder, self.labels = model, finder, model.labels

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
        pause: float = PAUSE_SECONDS,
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
        pause : float
            The seconds of quiet that end an utterance.
        """
        blocks = open_stream(source, device, RawFormat(rate))
        return listen(self._model, self._finder, blocks, wake, wake_seconds, pause)

    def _answer_and_clear(self, clips: list[np.ndarray]) -> list[Answer]:
        answers = self.recognise_clips(clips)
        clips.clear()
        return answers
