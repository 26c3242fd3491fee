"""A frozen encoder's first pass, beside transformers and onnxruntime on the same clips.

    python benchmarks/frozen_pass.py [--clips 12]

All three are in float32, and hear one clip at a time. onnxruntime is given our own graph, which
pads nothing, so Whisper's usual 30 s cost only transformers.
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import transformers
import typer

from slurpfood import load_audio
from slurpfood.audio import SAMPLE_RATE
from slurpfood.console import plain_errors
from slurpfood.encoders.hub import load_pretrained, model_folder
from slurpfood.encoders.onnx.backbones import frames_of
from slurpfood.encoders.onnx.weights import SixteenBits
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood.features.cache import first_pass
from slurpfood.paths import sample_speech
from slurpfood.runtime.encoder import OnnxEncoder

ENCODERS = {
    "facebook/wav2vec2-base-960h": Wav2Vec2Backbone,
    "openai/whisper-base": WhisperBackbone,
}
ROUNDS = 3


def with_transformers(source: str) -> Callable[[np.ndarray], object]:
    folder = model_folder(source)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    model = load_pretrained(transformers.AutoModel, folder)
    encoder = model.encoder if model.config.is_encoder_decoder else model
    return lambda clip: encoder(**extractor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt"))


def seconds_of_each(source: str, clips: list[np.ndarray]) -> dict[str, float]:
    backbone, graph = ENCODERS[source].from_source(source, frozen_layers="all"), SixteenBits()
    on_onnx = OnnxEncoder(graph.serialised(frames=frames_of(backbone, graph.samples)))
    stock = with_transformers(source)
    passes = {
        "ours": partial(first_pass, backbone, list(map(torch.from_numpy, clips))),
        "transformers": lambda: list(map(stock, clips)),
        "onnxruntime": lambda: list(map(on_onnx, clips)),
    }
    rounds = [[timeit.timeit(work, number=1) for work in passes.values()] for _ in range(ROUNDS)]
    return dict(zip(passes, np.min(rounds, axis=0), strict=True))


@torch.no_grad()
def main(clips: int = 12) -> None:
    speech, results = list(map(load_audio, sample_speech(clips))), []
    for source in ENCODERS:
        seconds = seconds_of_each(source, speech)
        print(source, *(f"{name} {own:.2f} s" for name, own in seconds.items()), sep=", ")
        ours = seconds.pop("ours")
        ratios = " and ".join(f"{own / ours:.2f} times {name}" for name, own in seconds.items())
        results.append(f"{source.partition('/')[2]} {ratios}")
    print("; ".join(results))


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
