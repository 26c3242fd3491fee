"""From a clip's samples to its frames, for WavLM, wav2vec2, HuBERT, Whisper and their joins."""

import math

import numpy as np
import torch

from slurpfood.encoders import wav2vec2, whisper
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.fused import FusedBackbone
from slurpfood.encoders.layer_sum import LayerSum
from slurpfood.encoders.onnx.graph import Value, side_by_side
from slurpfood.encoders.onnx.layers import standardised, states_of, through
from slurpfood.encoders.packed.backbone import PackedBackbone
from slurpfood.encoders.small import SmallBackbone
from slurpfood_prep.errors import InputError

# By exact class, as a subclass may hear differently.
CONVERTIBLE = (wav2vec2.Wav2Vec2Backbone, whisper.WhisperBackbone, FusedBackbone, SmallBackbone)
NORM_EPSILON = 1e-5


def frames_of(backbone: Backbone, samples: Value) -> Value:
    return stages_of(backbone, samples)[1]


@torch.no_grad()
def stages_of(backbone: Backbone, samples: Value) -> tuple[Value, Value]:
    """As `Backbone.stages`."""
    if type(backbone) not in CONVERTIBLE:
        raise InputError(
            f"its encoder is a {type(backbone).__name__}, "
            "and only wavlm, wav2vec2, hubert, whisper, fused and small have an ONNX form"
        )
    if isinstance(backbone, PackedBackbone):
        return _packed_stages(backbone, samples)
    frames = through(backbone, samples)
    return frames, frames


@through.register
def _fused(backbone: FusedBackbone, samples: Value) -> Value:
    first, second = through(backbone.wav2vec2, samples), through(backbone.whisper, samples)
    return side_by_side([first, second.rows(stop=first.length())])


@through.register
def _small(backbone: SmallBackbone, samples: Value) -> Value:
    inner = backbone.whisper
    states = through(inner.lower, through(inner.convolutions, samples))
    by_layer = states.split([inner.width] * backbone.depth, axis=1)
    return side_by_side([by_layer[layer - 1] for layer in backbone.layers])


@through.register
def _packed(backbone: PackedBackbone, samples: Value) -> Value:
    return _packed_stages(backbone, samples)[1]


def _packed_stages(backbone: PackedBackbone, samples: Value) -> tuple[Value, Value]:
    states = [through(backbone.convolutions, samples)]
    for stack in filter(None, [backbone.lower, backbone.upper]):
        top = states_of(stack, states.pop())
        states += top
    frames = _layer_sum(backbone.layer_sum, states) if backbone.layer_sum else states[-1]
    return frames if backbone.halfway is None else top[backbone.halfway], frames


def _layer_sum(layer_sum: LayerSum, states: list[Value]) -> Value:
    shares = zip(states, layer_sum.shares, strict=True)
    first, *others = (standardised(state, (1,), NORM_EPSILON) * share for state, share in shares)
    return first.op("Sum", *others)


@through.register
def _whisper_convolutions(convolutions: whisper.Convolutions, samples: Value) -> Value:
    mel = _power_spectra(samples).rows(stop=-1) @ convolutions.mel.mel_scale.fb
    bels = mel.op("Max", 1e-10).op("Log") / math.log(10)
    floor = bels.op("ReduceMax") - float(whisper.DYNAMIC_RANGE_BELS)
    spectrogram = (bels.op("Max", floor) + 4.0) / 4.0
    hidden = through(convolutions.first, spectrogram).op("Gelu")
    frames = through(convolutions.second, hidden).op("Gelu")
    positions = convolutions.positions.weight
    steps = frames.row_numbers().op("Mod", len(positions))
    return frames + samples.graph.table(positions).op("Gather", steps)


def _power_spectra(samples: Value) -> Value:
    """As a convolution with sines, since ONNX's own STFT is slow unless a window is 2**n long."""
    size, bins = whisper.WINDOW_SAMPLES, whisper.WINDOW_SAMPLES // 2 + 1
    turns = samples.graph.constant(np.arange(bins)[:, None, None]) * np.arange(size)
    angles = turns.op("Mod", size).float() * (2 * math.pi / size)
    waves = angles.op("Cos").op("Concat", angles.op("Sin"), axis=0) * torch.hann_window(size)
    padded = samples.op("Pad", [size // 2] * 2, mode="reflect").reshape(1, 1, -1)
    parts = padded.op("Conv", waves, strides=[whisper.HOP_SAMPLES]).reshape(2, bins, -1)
    return (parts * parts).sum(0).reshape(bins, -1).permute(1, 0)


@through.register
def _wav2vec2_convolutions(convolutions: wav2vec2.Convolutions, samples: Value) -> Value:
    if convolutions.normalise:
        samples = standardised(samples, (0,), wav2vec2.INPUT_EPSILON)
    frames = samples.reshape(-1, 1)
    for layer in convolutions.layers:
        frames = through(layer.activation, through(layer.layer_norm, through(layer.conv, frames)))
    return frames


@through.register
def _embedding(embedding: wav2vec2.Embedding, frames: Value) -> Value:
    frames = through(embedding.projection, through(embedding.input_norm, frames))
    wide = embedding.convolution
    (taps,), weight = wide.kernel_size, frames.graph.table(wide.weight)
    signal = frames.permute(1, 0).op("Unsqueeze", [0])
    pads = [taps // 2, (taps - 1) // 2]
    order = signal.op("Conv", weight, wide.bias, group=wide.groups, pads=pads).op("Squeeze", [0])
    return through(embedding.norm, frames + through(embedding.activation, order.permute(1, 0)))
