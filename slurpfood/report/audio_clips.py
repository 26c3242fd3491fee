"""The recordings that a page can play."""

import base64
import io

import numpy as np

from slurpfood_prep.errors import InputError


class AudioClips:
    """Each recording once, as MP3 in base 64, which every browser plays."""

    def __init__(self) -> None:
        self.clips: list[str] = []
        self._numbers: dict[tuple[str, ...], int] = {}

    def number(self, files: tuple[str, ...]) -> int | None:
        """Where the files, one after the other, are in `clips`. None if they are out of reach."""
        import soundfile  # the decoders are slow to import, and a k-shot report plays nothing

        from slurpfood.audio import SAMPLE_RATE, load_audio

        if files not in self._numbers:
            try:
                samples = np.concatenate([load_audio(file) for file in files])
            except InputError:
                return None
            mp3 = io.BytesIO()
            soundfile.write(mp3, samples, SAMPLE_RATE, format="MP3", compression_level=0.7)
            self._numbers[files] = len(self.clips)
            self.clips.append(base64.b64encode(mp3.getvalue()).decode())
        return self._numbers[files]
