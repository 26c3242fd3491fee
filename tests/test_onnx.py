from functools import partial

import numpy as np
import onnx
import pytest
import torch
from speechbrain.nnet.adapters import HoulsbyAdapterLinear

from slurpfood.encoders.fused import FusedBackbone
from slurpfood.encoders.onnx import to_onnx, weights
from slurpfood.encoders.onnx.backbones import frames_of, stages_of
from slurpfood.encoders.small import SmallBackbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood.runtime.encoder import OnnxEncoder
from slurpfood.testing import check_backbone
from slurpfood_prep.errors import InputError

LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}


@pytest.fixture
def backbone_of(tiny_model):
    def make(kind, layer="last", frozen="all", **options):
        if kind == "whisper":
            return WhisperBackbone.from_model(tiny_model(kind, **options).encoder, layer, frozen)
        return Wav2Vec2Backbone.from_model(tiny_model(kind, **options), True, layer, frozen)

    return make


def error(backbone, graph, samples=9000):
    clip = 0.1 * np.random.default_rng(0).standard_normal(samples, np.float32)
    with torch.no_grad():
        features = backbone.front_end(torch.from_numpy(clip))
        expected = backbone(features[None], torch.tensor([len(features)]))[0].numpy()
    frames = OnnxEncoder(graph)(clip)
    assert frames.shape == expected.shape
    return np.linalg.norm(frames - expected) / np.linalg.norm(expected)


def in_16_bits(backbone):
    graph = weights.SixteenBits()
    return graph.serialised(frames=frames_of(backbone, graph.samples))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("wavlm", {"num_buckets": 16, "max_bucket_distance": 20, "frozen": 1}),
        ("wavlm", LARGE | {"layer": "weighted", "frozen": 2}),
        ("wav2vec2", {"layer": 2, "frozen": 0, "hidden_act": "swish"}),
        ("wav2vec2", {"layer": "weighted", "num_conv_pos_embeddings": 15}),
        ("hubert", {"feat_proj_layer_norm": False, "hidden_act": "gelu_new"}),
        ("whisper", {"max_source_positions": 20}),
        ("whisper", {"layer": "weighted", "frozen": 0, "num_mel_bins": 128}),
    ],
)
def test_a_graph_gives_torchs_frames_at_any_length(backbone_of, kind, options):
    backbone = backbone_of(kind, **options)
    graph = in_16_bits(backbone)
    assert max(error(backbone, graph, samples) for samples in (400, 3333, 20_000)) < 2e-3


@pytest.mark.parametrize("layer", ["last", "weighted", 1])
@pytest.mark.parametrize("frozen", [0, "half", "all"])
def test_a_graph_judges_the_frames_that_torch_does(backbone_of, layer, frozen):
    backbone, graph = backbone_of("wavlm", layer, frozen), weights.SixteenBits()
    on_onnx = OnnxEncoder(graph.serialised(frames=stages_of(backbone, graph.samples)[0]))
    clip = 0.1 * torch.randn(5000, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        features = backbone.front_end(clip)
        (expected,), _ = backbone.stages(features[None], torch.tensor([len(features)]))
    assert np.linalg.norm(on_onnx(clip.numpy()) - expected.numpy()) < 2e-3 * expected.norm()


@pytest.mark.parametrize("adapter", ["lora", partial(HoulsbyAdapterLinear, projection_size=4)])
def test_adapters_are_part_of_the_graph(backbone_of, adapter):
    backbone = backbone_of("whisper", frozen=1).with_adapters(adapter, None)
    for weight in backbone.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.1)
    assert error(backbone, in_16_bits(backbone)) < 2e-3


def test_eight_bits_stay_close(backbone_of, monkeypatch):
    monkeypatch.setattr(weights, "FEWEST_WEIGHTS", 500)
    fused = FusedBackbone(backbone_of("wav2vec2"), backbone_of("whisper"))
    small = SmallBackbone(backbone_of("whisper"), [1, 3])
    for backbone in (fused, small):
        assert 2e-3 < error(backbone, to_onnx(backbone)) < 0.04


def test_quick_products_cannot_overflow_16_bits():
    graph = weights.QuickEightBits()
    product = graph.product(graph.samples.reshape(1, -1), torch.ones(200, 200))
    constants = onnx.load_from_string(graph.serialised(frames=product)).graph.initializer
    (integers,) = [onnx.numpy_helper.to_array(one) for one in constants if one.dims == [200, 200]]
    assert 0 < 2 * 255 * int(np.abs(integers).max()) < 2**15


def test_the_small_encoder_joins_the_layers_that_it_names(backbone_of):
    small, clip = SmallBackbone(backbone_of("whisper", 2), [1, 2]), torch.randn(4000)
    apart = [backbone_of("whisper", layer).front_end(clip) for layer in (1, 2)]
    torch.testing.assert_close(small.front_end(clip), torch.cat(apart, dim=1))
    check_backbone(small)
    with pytest.raises(InputError, match="from 1 to layer 2"):
        SmallBackbone(backbone_of("whisper", 2), [1, 3])


def test_a_subclass_is_refused_as_it_may_hear_differently(tiny_model):
    class Mine(WhisperBackbone):
        pass

    with pytest.raises(InputError, match="Mine"):
        to_onnx(Mine.from_model(tiny_model("whisper").encoder))
