"""An `IntentModel` as one ONNX graph, for `runtime.trained`."""

import torch
from torch import nn

from slurpfood.encoders.onnx.backbones import stages_of
from slurpfood.encoders.onnx.graph import Graph, Value, side_by_side
from slurpfood.encoders.onnx.layers import standardised, through
from slurpfood.models import any_pooling
from slurpfood.models.heads import Heads
from slurpfood.models.intent import IntentModel
from slurpfood.models.pooling import (
    NORM_EPSILON,
    AttentivePooling,
    MeanAndSpreadPooling,
    MeanPooling,
    SegmentedPooling,
)
from slurpfood.models.rejection import LENGTH_POWER, Gaussians
from slurpfood.runtime.folder import Part
from slurpfood_prep.errors import InputError


@torch.no_grad()
def as_part(model: IntentModel, graph: Graph) -> Part:
    """The encoder is rounded as `graph` does it, and the heads stay exact."""
    early, frames = stages_of(model.backbone, graph.samples)
    if model.output_norm:
        early, frames = (standardised(stage, (0, 1), NORM_EPSILON) for stage in (early, frames))
    vector = _pooled(model.pooling, frames)
    if rejection := model.rejection:
        judged = vector if model.has_fixed_vectors else _pooled(model.judged_pooling, early)
        weight = frames.length().float().op("Pow", LENGTH_POWER)
        distance = _distance(rejection.gaussians, judged) * weight
        is_known = distance.op("LessOrEqual", float(rejection.threshold))
    else:
        is_known = graph.constant(True)
    probabilities = _scores(model.heads, vector).op("Softmax")
    description = {
        "labels": model.labels,
        "speech_only": model.speech_only,
        "needs_speech": model.needs_speech,
    }
    return Part(graph.serialised(probabilities=probabilities, is_known=is_known), description, {})


def _pooled(pooling: nn.Module, frames: Value) -> Value:
    if type(pooling) is MeanPooling:
        return frames.mean(0)
    if type(pooling) is MeanAndSpreadPooling:
        centred = frames - (mean := frames.mean(0))
        return side_by_side([mean, (centred * centred).mean(0).op("Sqrt")])
    if type(pooling) is SegmentedPooling:
        return _segment_shares(pooling.segment_frames, frames).mean(0) @ frames
    if type(pooling) is AttentivePooling:
        frames = (frames - pooling.centre) * pooling.scale
        attention = through(pooling.attention, frames).permute(1, 0).op("Softmax")
        return (attention @ frames).reshape(1, -1)
    raise InputError(
        f"its pooling is a {type(pooling).__name__}, "
        f"and only {', '.join(any_pooling.OURS)} have an ONNX form"
    )


def _segment_shares(segment: int, frames: Value) -> Value:
    """`[segments, frames]`: how much each frame counts in each segment's mean."""
    stride = max(segment // 2, 1)
    limit = (frames.length() - segment).op("Max", 0) + stride
    starts = frames.graph.constant(0).op("Range", limit, stride).reshape(-1, 1)
    places = frames.row_numbers() - starts
    inside = places.op("GreaterOrEqual", 0).op("And", places.op("Less", segment)).float()
    return inside / inside.sum(1)


def _scores(heads: Heads, vector: Value) -> Value:
    weight, bias = heads.effective()
    logits = ((vector - heads.centre) * heads.scale) @ weight.T + bias
    by_head = side_by_side([head.op("LogSoftmax") for head in logits.split(heads.sizes, axis=1)])
    return by_head.op("Gather", heads.parts, axis=1).sum(2).reshape(1, -1)


def _distance(gaussians: Gaussians, vector: Value) -> Value:
    scale, means, axes, shrinking = gaussians
    offsets = vector * scale - means
    whitened = offsets - ((offsets @ axes) * shrinking) @ vector.graph.constant(axes).permute(1, 0)
    return whitened.op("ReduceL2", [1]).op("ReduceMin")
