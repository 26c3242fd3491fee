"""The smallest graph of a backbone that still hears as the backbone does."""

import numpy as np
import torch

from slurpfood.audio import load_audio
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.onnx.backbones import frames_of
from slurpfood.encoders.onnx.weights import EightBits, QuickEightBits, SixteenBits
from slurpfood.encoders.precision import exact_inference
from slurpfood.encoders.small import SmallBackbone
from slurpfood.paths import sample_speech
from slurpfood.runtime.encoder import OnnxEncoder
from slurpfood_prep.errors import InputError

MOST_ERROR = 0.25  # of each feature's spread. The small encoder has 0.15, and loses no accuracy


def to_onnx(backbone: Backbone) -> bytes:
    """A frozen backbone for `runtime.encoder.OnnxEncoder`, in 8 bits unless it needs 16."""
    quick = [QuickEightBits] if isinstance(backbone, SmallBackbone) else []
    for kind in [*quick, EightBits, SixteenBits]:
        graph = kind()
        serialised = graph.serialised(frames=frames_of(backbone, graph.samples))
        if _error(OnnxEncoder(serialised), backbone) <= MOST_ERROR:
            return serialised
    raise InputError("its encoder hears differently on onnxruntime")


def _error(encoder: OnnxEncoder, backbone: Backbone) -> float:
    clip = load_audio(*sample_speech(1))
    with exact_inference(backbone.device):
        expected = backbone.front_end(torch.from_numpy(clip)).numpy()
    return float(np.sqrt((np.square(encoder(clip) - expected).mean(0) / expected.var(0)).mean()))
