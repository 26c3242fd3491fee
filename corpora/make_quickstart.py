"""Speaks quickstart_sentences.toml in synthetic voices, into quickstart/ in SLURP's layout.

pip install piper-tts
python corpora/make_quickstart.py
"""

import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, cycle
from pathlib import Path

import av
import numpy as np
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import fftconvolve, lfilter

from slurpfood.audio import SAMPLE_RATE, as_clip
from slurpfood_prep.own_files import OwnFiles

HERE = Path(__file__).parent
SEED = 1234
BITS_PER_SECOND = 14_000
SUBSETS = {"train": slice(None, -5), "devel": slice(-5, -3), "test": slice(-3, None)}


@dataclass(frozen=True)
class Speaker:
    name: str
    voice: str
    pitch: float


SPEAKERS = [
    Speaker(f"{voice}-{register}", voice, pitch)
    for register, pitch in {"low": 0.9, "mid": 1.0, "high": 1.1}.items()
    for voice in ("ljspeech", "john")
]


def main() -> None:
    onnxruntime.set_seed(SEED)
    random = np.random.default_rng(SEED)
    speakers, slurp_ids, takes = cycle(SPEAKERS), count(1), count(1)
    metadata = {}
    with OwnFiles(HERE / "quickstart", "corpus").rewritten() as corpus:
        (corpus / "slurp_real").mkdir()
        for subset in SUBSETS:
            lines = []
            for entry in sentences(subset):
                slurp_id, recordings = next(slurp_ids), {}
                for suffixes in microphones(subset, slurp_id):
                    speaker, take = next(speakers), next(takes)
                    clip = speak(entry["sentence"], speaker)
                    for suffix in suffixes:
                        name = f"audio-{take}{suffix}.opus"
                        heard = clip if suffix else from_afar(clip, random)
                        write_opus(heard, corpus / "slurp_real" / name)
                        recordings[name] = {"usrid": speaker.name}
                metadata[slurp_id] = {"recordings": recordings}
                files = [{"file": name} for name in recordings]
                lines.append(json.dumps({"slurp_id": slurp_id, **entry, "recordings": files}))
            (corpus / f"{subset}.jsonl").write_text("\n".join(lines) + "\n")
        (corpus / "metadata.json").write_text(json.dumps(metadata) + "\n")


def sentences(subset: str) -> Iterator[dict[str, str]]:
    scenarios = tomllib.loads((HERE / "quickstart_sentences.toml").read_text())
    for scenario, actions in scenarios.items():
        for action, texts in actions.items():
            labels = {"scenario": scenario, "action": action, "intent": f"{scenario}_{action}"}
            yield from ({"sentence": text, **labels} for text in texts[SUBSETS[subset]])


def microphones(subset: str, slurp_id: int) -> list[list[str]]:
    """The file suffixes of a sentence's two takes. Only test takes are heard by both."""
    if subset == "test":
        return [["-headset", ""]] * 2
    # Alternating the order gives every speaker both microphones.
    return [["-headset"], [""]] if slurp_id % 2 else [[""], ["-headset"]]


@cache
def load_voice(name: str) -> PiperVoice:
    stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json"))
    return PiperVoice.load(model, config)


def speak(sentence: str, speaker: Speaker) -> np.ndarray:
    """Playing faster raises the pitch, so the voice first speaks that much more slowly."""
    pace = SynthesisConfig(length_scale=speaker.pitch)
    (speech,) = load_voice(speaker.voice).synthesize(f"{sentence}.", pace)
    return soxr.resample(speech.audio_float_array, speech.sample_rate * speaker.pitch, SAMPLE_RATE)


def from_afar(clip: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The clip as a distant microphone hears it, in a simulated room with a low rumble."""
    reverberation_seconds = random.uniform(0.3, 0.6)
    time = np.arange(reverberation_seconds * SAMPLE_RATE) / SAMPLE_RATE
    room = random.normal(size=len(time)) * 10 ** (-3 * time / reverberation_seconds)
    room /= np.linalg.norm(room)
    room[0] = gain(random.uniform(0, 6))  # the direct sound, against its echoes
    heard = fftconvolve(clip, room)[: len(clip)]
    noise = lfilter([1], [1, -0.9], random.normal(size=len(clip)))
    return heard + noise * heard.std() / noise.std() / gain(random.uniform(12, 25))


def gain(decibels: float) -> float:
    return 10 ** (decibels / 20)


def write_opus(clip: np.ndarray, path: Path) -> None:
    frame = av.AudioFrame.from_ndarray(as_clip(clip)[None], format="flt", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(path, "w", container_options={"fflags": "bitexact"}) as container:
        stream = container.add_stream("libopus", rate=SAMPLE_RATE, layout="mono")
        stream.bit_rate = BITS_PER_SECOND
        container.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    main()
