"""Model folders through SpeechBrain's `from_hparams`."""

from os import PathLike
from typing import Any

from speechbrain.inference.interfaces import Pretrained
from torch import Tensor, nn

from slurpfood.inference import Answer, Recogniser


class IntentClassifier(Pretrained):
    """`Recogniser` as a SpeechBrain interface: `IntentClassifier.from_hparams(folder)`.

    `from_hparams` runs whatever the folder's hyperparams.yaml names. For a model that someone
    else sent, use `Recogniser`, which never reads that file.
    """

    MODULES_NEEDED = ("recogniser",)

    def classify_file(self, path: str | PathLike[str]) -> Answer:
        return self.mods.recogniser.loaded.recognise(path)

    def classify_batch(self, wavs: Tensor, wav_lens: Tensor | None = None) -> list[Answer]:
        """Answer `[clips, time]` at 16 kHz, with lengths as fractions of the longest."""
        return self.mods.recogniser(wavs, wav_lens)

    forward = classify_batch


class RecogniserModule(nn.Module):
    """What hyperparams.yaml builds. It is its own pretrainer.

    SpeechBrain's `Pretrainer` would unpickle checkpoints, and only warn if they did not fit.
    """

    loaded: Recogniser

    def forward(self, wavs: Tensor, wav_lens: Tensor | None = None) -> list[Answer]:
        clips = wavs.detach().cpu().float().numpy()
        clips = clips[None] if clips.ndim == 1 else clips
        fractions = [1.0] * len(clips) if wav_lens is None else wav_lens.tolist()
        return [
            self.loaded.recognise(clip[: round(fraction * len(clip))])
            for clip, fraction in zip(clips, fractions, strict=True)
        ]

    def set_collect_in(self, savedir: str | None) -> None:
        """The files are read where they are, so none is copied or linked."""

    def collect_files(self, default_source: str | PathLike[str], **how_to_fetch: Any) -> None:
        self.folder = default_source

    def load_collected(self) -> None:
        self.loaded = Recogniser(self.folder)
