"""Each of our modules in ONNX's operators, for one clip's `[frames, width]`."""

from functools import singledispatch
from typing import Any, cast

from torch import nn

from slurpfood.encoders.adapters import LORA
from slurpfood.encoders.class_names import class_name
from slurpfood.encoders.onnx.graph import END, Value, side_by_side
from slurpfood.encoders.packed.backbone import Stack
from slurpfood.encoders.packed.layers import (
    FeedForward,
    Layer,
    PositionGate,
    RelativePositions,
    SelfAttention,
)
from slurpfood_prep.errors import InputError

HOULSBY = "speechbrain.nnet.adapters.HoulsbyAdapterLinear"
SWISH = "speechbrain.nnet.activations.Swish"
OPERATORS = {nn.Identity: "Identity", nn.ReLU: "Relu", nn.Tanh: "Tanh"}


@singledispatch
def through(module: Any, frames: Value) -> Value:
    """What `module` makes of the frames."""
    if type(module) in OPERATORS:
        return frames.op(OPERATORS[type(module)])
    name = class_name(type(module))  # SpeechBrain takes seconds to import
    if name == LORA:
        change = through(module.adapter_up_proj, through(module.adapter_down_proj, frames))
        return through(module.pretrained_module, frames) + change * module.scaling
    if name == HOULSBY:
        plain = through(module.pretrained_linear, frames)
        hidden = through(module.activation, through(module.adapter_down_proj, plain))
        return plain + through(module.adapter_up_proj, hidden)
    if name == SWISH:
        return through(module.silu, frames * float(module.beta))
    raise InputError(f"{type(module).__name__} has no ONNX form")


def standardised(values: Value, axes: tuple[int, ...], epsilon: float) -> Value:
    centred = values - values.mean(*axes)
    return centred / ((centred * centred).mean(*axes) + epsilon).op("Sqrt")


@through.register
def _sequential(modules: nn.Sequential, frames: Value) -> Value:
    for module in modules:
        frames = through(module, frames)
    return frames


@through.register
def _gelu(gelu: nn.GELU, frames: Value) -> Value:
    return frames.op("Gelu", approximate=gelu.approximate)


@through.register
def _silu(_: nn.SiLU, frames: Value) -> Value:
    return frames * frames.op("Sigmoid")


@through.register
def _layer_norm(norm: nn.LayerNorm, frames: Value) -> Value:
    return frames.op("LayerNormalization", norm.weight, norm.bias, epsilon=norm.eps)


@through.register
def _norm_over_time(norm: nn.GroupNorm, frames: Value) -> Value:
    return standardised(frames, (0,), norm.eps) * norm.weight + norm.bias


@through.register
def _linear(linear: nn.Linear, frames: Value) -> Value:
    result = frames.graph.product(frames, linear.weight)
    return result if linear.bias is None else result + linear.bias


@through.register
def _convolution(convolution: nn.Conv1d, frames: Value) -> Value:
    """As a product with neighbouring frames side by side."""
    taps, stride = convolution.kernel_size[0], convolution.stride[0]
    padding = convolution.padding[0]
    padded = frames.op("Pad", [padding, 0, padding, 0]) if padding else frames
    joined = side_by_side([padded.rows(tap, tap + 1 - taps or END, stride) for tap in range(taps)])
    result = frames.graph.convolution_product(joined, convolution.weight.mT.flatten(1))
    return result if convolution.bias is None else result + convolution.bias


@through.register
def _feed_forward(network: FeedForward, frames: Value) -> Value:
    return through(network.contract, through(network.activation, through(network.expand, frames)))


@through.register
def _gate(gate: PositionGate, frames: Value) -> Value:
    """`[heads, frames, 1]`."""
    heads = gate.scale.numel()
    outputs = through(gate.projection, frames.reshape(-1, gate.projection.in_features))
    halves = outputs.reshape(-1, heads, 2, gate.projection.out_features // 2).sum(3).op("Sigmoid")
    update, reset = halves.reshape(0, heads, 2).permute(1, 0, 2).split([1, 1], axis=2)
    return update * (reset * gate.scale.reshape(heads, 1, 1) - 1.0) + 2.0


@through.register
def _position_bias(positions: RelativePositions, frames: Value) -> Value:
    """`[heads, frames, frames]`. All distances past `max_distance` share the last bucket."""
    reach, steps = positions.max_distance, frames.row_numbers()
    by_offset = positions(2 * reach + 1)[0, :, reach]
    offsets = (steps.reshape(1, -1) - steps.reshape(-1, 1)).op("Clip", -reach, reach)
    return frames.graph.constant(by_offset).op("Gather", offsets + reach, axis=1)


@through.register
def _stack(stack: Stack, frames: Value) -> Value:
    return side_by_side(states_of(stack, frames)[-stack.outputs :])


def states_of(stack: Stack, frames: Value) -> list[Value]:
    """The first layer's input, and each layer's output."""
    states = [through(stack.embedding, frames) if stack.embedding else frames]
    bias = through(stack.positions, frames) if stack.positions else None
    for layer in stack.layers:
        states.append(_layer(cast(Layer, layer), states[-1], bias))
    if stack.final_norm:
        states[-1] = through(stack.final_norm, states[-1])
    return states


def _layer(layer: Layer, frames: Value, bias: Value | None) -> Value:
    if layer.norm_first:
        frames = frames + _attention(layer.attention, through(layer.attention_norm, frames), bias)
        return frames + through(layer.feed_forward, through(layer.feed_forward_norm, frames))
    frames = through(layer.attention_norm, frames + _attention(layer.attention, frames, bias))
    return through(layer.feed_forward_norm, frames + through(layer.feed_forward, frames))


def _attention(attention: SelfAttention, frames: Value, bias: Value | None) -> Value:
    heads = attention.heads
    inputs = through(attention.inputs, frames).reshape(0, 3 * heads, -1).permute(1, 0, 2)
    query, key, value = inputs.split([heads] * 3, axis=0)
    head_width = query.op("Shape", start=2).float()
    scores = (query / head_width.op("Sqrt")) @ key.permute(0, 2, 1)
    if bias is not None:
        scores = scores + through(attention.gate, frames) * bias
    heard = scores.op("Softmax") @ value
    return through(attention.output, heard.permute(1, 0, 2).reshape(0, -1))
