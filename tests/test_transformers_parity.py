"""Our packed layers against transformers' own forward and backward passes."""

import copy

import pytest
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from slurpfood.encoders.packed import kernels
from slurpfood.encoders.packed.packing import Packing
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood_prep.errors import InputError

FAMILY = [
    ("wavlm", {}),
    ("wavlm", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
    ("wav2vec2", {"num_conv_pos_embeddings": 19}),
    ("hubert", {"feat_proj_layer_norm": False}),
]
CPU = torch.device("cpu")


def relative_error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


def noise(*seconds):
    generator = torch.Generator().manual_seed(0)
    return [0.1 * torch.randn(int(16000 * length), generator=generator) for length in seconds]


def encode(backbone, clips):
    features = [backbone.front_end(clip) for clip in clips]
    lengths = torch.tensor([len(sequence) for sequence in features])
    frames = backbone(pad_sequence(features, batch_first=True), lengths)
    return [padded[:length] for padded, length in zip(frames, lengths, strict=True)]


@pytest.mark.parametrize(("kind", "options"), FAMILY)
@pytest.mark.parametrize("frozen_layers", [0, 1, "all"])
def test_the_wav2vec2_family_matches_transformers(tiny_model, kind, options, frozen_layers):
    model = tiny_model(kind, **options)
    backbone = Wav2Vec2Backbone.from_model(model, False, frozen_layers=frozen_layers)
    clips = noise(0.025, 1, 4.2)
    for clip, frames in zip(clips, encode(backbone, clips), strict=True):
        assert relative_error(frames, model(clip[None]).last_hidden_state[0]) < 1e-4


@pytest.mark.parametrize(("kind", "options"), FAMILY)
def test_gradients_match_transformers(tiny_model, kind, options):
    model = tiny_model(kind, **options)
    backbone = Wav2Vec2Backbone.from_model(model, False)
    clips = noise(0.3, 2.1, 1)
    direction = torch.randn(model.config.hidden_size)
    (torch.cat(encode(backbone, clips)) @ direction).sin().sum().backward()
    for clip in clips:
        (model(clip[None]).last_hidden_state @ direction).sin().sum().backward()

    # A model whose weights are those gradients brings them into our layout.
    for weight in model.parameters():
        weight.data = weight.data if weight.grad is None else weight.grad
    expected = Wav2Vec2Backbone.from_model(model, False).upper
    for ours, theirs in zip(backbone.upper.parameters(), expected.parameters(), strict=True):
        assert relative_error(ours.grad, theirs) < 3e-4


@pytest.mark.parametrize(("kind", "options"), FAMILY)
def test_shared_rows_give_the_same_frames_as_tight_packing(tiny_model, kind, options):
    stack = Wav2Vec2Backbone.from_model(tiny_model(kind, **options), False).upper
    lengths = [1, 200, 184, 90, 7, 300]
    padded = torch.randn(len(lengths), 300, 16)
    tight, in_rows = (
        packing.unpack(stack(packing.pack(padded), packing), 300)
        for packing in (Packing.tight(lengths, 300, CPU), Packing.in_rows(lengths, 300, CPU))
    )
    assert relative_error(in_rows, tight) < 1e-5


def test_a_chosen_layer_of_a_normalising_model_matches_transformers(tiny_model, tmp_path):
    model = tiny_model("wav2vec2", feat_extract_norm="layer", conv_bias=True)
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=True)
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    (clip,) = noise(1)
    inputs = extractor(clip.numpy(), sampling_rate=16000, return_tensors="pt")
    expected = model(**inputs, output_hidden_states=True).hidden_states[2][0]
    (frames,) = encode(Wav2Vec2Backbone.from_source(tmp_path, layer=2), [clip])
    assert relative_error(frames, expected) < 1e-4


@pytest.mark.parametrize(("kind", "options"), FAMILY[:2])
@pytest.mark.parametrize("frozen_layers", [0, 1, "all"])
def test_a_weighted_sum_is_of_transformers_hidden_states(tiny_model, kind, options, frozen_layers):
    model, clips = tiny_model(kind, **options), noise(1, 0.4)
    backbone = Wav2Vec2Backbone.from_model(model, False, "weighted", frozen_layers)
    torch.nn.init.normal_(backbone.layer_sum.logits, std=0.1)
    for clip, frames in zip(clips, encode(backbone, clips), strict=True):
        output = model(clip[None], output_hidden_states=True)
        states = torch.stack([*output.hidden_states[:-1], output.last_hidden_state], dim=-2)
        expected = backbone.layer_sum.shares @ torch.nn.functional.layer_norm(states[0], [32])
        assert relative_error(frames, expected) < (5e-4 if frozen_layers == "all" else 1e-4)


@pytest.mark.parametrize("frozen_layers", [0, 1, "all"])
@pytest.mark.parametrize("seconds", [0.2, 30])
def test_whisper_matches_transformers_on_the_clips_own_length(tiny_model, frozen_layers, seconds):
    encoder = tiny_model("whisper").encoder
    (clip,) = noise(seconds)
    frames, _ = encode(
        WhisperBackbone.from_model(encoder, frozen_layers=frozen_layers), [clip, *noise(1)]
    )

    # transformers takes only the length that its position table has.
    config, weights = copy.deepcopy(encoder.config), encoder.state_dict()
    config.max_source_positions = steps = round(seconds * 50)
    weights["embed_positions.weight"] = weights["embed_positions.weight"][:steps]
    reference = WhisperEncoder(config).eval()
    reference.load_state_dict(weights)
    mels = transformers.WhisperFeatureExtractor()(
        clip.numpy(), sampling_rate=16000, padding="longest", return_tensors="pt"
    )
    assert relative_error(frames, reference(mels.input_features).last_hidden_state[0]) < 1e-4


def test_whisper_keeps_all_of_a_clip_over_thirty_seconds(tiny_model):
    (frames,) = encode(WhisperBackbone.from_model(tiny_model("whisper").encoder), noise(31))
    assert len(frames) == 31 * 50


@pytest.mark.parametrize("choice", [{"layer": 4}, {"layer": 0}, {"layer": 2, "frozen_layers": 3}])
def test_a_layer_that_the_model_lacks_is_refused(tiny_model, choice):
    with pytest.raises(InputError, match="for this encoder"):
        Wav2Vec2Backbone.from_model(tiny_model("wavlm"), False, **choice)


def test_a_checkpoint_with_missing_weights_is_refused(tiny_model, tmp_path):
    model = tiny_model("whisper")
    weights = {name: value for name, value in model.state_dict().items() if "conv1" not in name}
    model.save_pretrained(tmp_path, state_dict=weights)
    with pytest.raises(InputError, match=r"conv1\.weight"):
        WhisperBackbone.from_source(tmp_path)


def test_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    values = kernels.dropout(torch.ones(401, 499), 0.1)
    assert (values == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert values.mean() == pytest.approx(1, abs=0.004)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_treats_each_place_alike_and_each_call_afresh(dtype):
    torch.manual_seed(0)
    calls = torch.stack([kernels.dropout(torch.ones(200, dtype=dtype), 0.1) for _ in range(4000)])
    assert calls.float().mean() == pytest.approx(1, abs=0.002)
    dropped = (calls == 0).float()
    assert dropped.mean(0).tolist() == pytest.approx([0.1] * 200, abs=0.025)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(0.01, abs=0.001)


def test_attention_in_training_matches_torch():
    query, key, value = torch.randn(3, 2, 4, 9, 8, requires_grad=True)
    bias = torch.randn(2, 4, 9, 9, requires_grad=True)
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, bias)
    assert relative_error(kernels.attention(query, key, value, bias, 0), expected) < 1e-5
