"""`--encoder=transformers` on tiny random models of many kinds."""

import json
from functools import cache

import pytest
import torch
import transformers as hf
from torch.nn.utils.rnn import pad_sequence

from slurpfood.encoders.transformers import TransformersBackbone
from slurpfood.models.folder import load_model, save_model
from slurpfood.testing import check_backbone
from slurpfood_prep.errors import InputError

LAYERS = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
LAYERS |= {"intermediate_size": 24}
CONVOLUTIONS = {"conv_dim": [8, 8], "conv_kernel": [40, 19], "conv_stride": [20, 16]}
CONVOLUTIONS |= {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
STACKS = {"encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 24}
STACKS |= {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 24}
SAMPLES = hf.Wav2Vec2FeatureExtractor
FAMILY = ["data2vec-audio", "wav2vec2-conformer", "sew", "sew-d", "unispeech", "unispeech-sat"]
# Each kind's class, its config, and its feature extractor.
KINDS = {
    **dict.fromkeys([*FAMILY, "wavlm"], ("AutoModel", LAYERS | CONVOLUTIONS, SAMPLES)),
    "wav2vec2-bert": ("AutoModel", LAYERS, hf.SeamlessM4TFeatureExtractor),
    "whisper": (
        "AutoModelForSpeechSeq2Seq",
        STACKS | {"d_model": 16, "max_source_positions": 200},
        lambda: hf.WhisperFeatureExtractor(chunk_length=4),
    ),
    "moonshine": (
        "AutoModel",
        {"hidden_size": 16, "intermediate_size": 24, "partial_rotary_factor": 0.5}
        | {"encoder_num_hidden_layers": 3, "encoder_num_attention_heads": 2}
        | {"decoder_num_hidden_layers": 1, "decoder_num_attention_heads": 2},
        SAMPLES,
    ),
    "speech_to_text": (
        "AutoModel",
        STACKS | {"d_model": 16, "conv_channels": 16},
        hf.Speech2TextFeatureExtractor,
    ),
    "speecht5": (
        "AutoModelForSpeechSeq2Seq",
        STACKS | CONVOLUTIONS | {"hidden_size": 16},
        hf.SpeechT5FeatureExtractor,
    ),
    "lasr_encoder": (
        "AutoModel",
        LAYERS | {"subsampling_conv_channels": 8},
        hf.LasrFeatureExtractor,
    ),
    "audio-spectrogram-transformer": (
        "AutoModelForAudioClassification",
        LAYERS | {"max_length": 256, "num_mel_bins": 32},
        lambda: hf.ASTFeatureExtractor(max_length=256, num_mel_bins=32),
    ),
}
UNPADDED = [*FAMILY[:4], "wavlm", "wav2vec2-bert"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    @cache
    def save(kind):
        torch.manual_seed(0)
        auto, shape, extractor = KINDS[kind]
        model = getattr(hf, auto).from_config(hf.AutoConfig.for_model(kind, **shape))
        for weight in model.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        folder = tmp_path_factory.mktemp(kind)
        model.save_pretrained(folder)
        extractor().save_pretrained(folder)
        return folder

    return save


def noise(seconds):
    return 0.1 * torch.randn(int(16000 * seconds), generator=torch.Generator().manual_seed(1))


def frames_of(backbone, clip):
    with torch.no_grad():
        features = backbone.front_end(clip)
    return backbone(features[None], torch.tensor([len(features)]))[0]


def own_output(folder, clip):
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    inputs = extractor(clip.numpy(), sampling_rate=16000, return_tensors="pt")
    model = hf.AutoModel.from_pretrained(folder)
    encoder = model.encoder if model.config.is_encoder_decoder else model
    return encoder(**inputs, output_hidden_states=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("choice", [("last", 0), (2, "all"), ("weighted", "half", "lora")], ids=str)
def test_every_kind_keeps_the_rules(source, kind, choice):
    backbone = TransformersBackbone.from_source(source(kind), *choice)
    for name, weight in backbone.named_parameters():
        if "adapter_up" in name:  # LoRA starts as no change at all
            torch.nn.init.normal_(weight, std=0.1)
    check_backbone(backbone)
    assert backbone.is_frozen == (choice[1] == "all")


@pytest.mark.parametrize("kind", [*UNPADDED, "whisper"])
def test_the_frames_are_transformers_own(source, kind):
    clip = noise(1)
    own = own_output(source(kind), clip)
    for choice, expected in {("last", 0): own[0], (2, "all"): own.hidden_states[2]}.items():
        frames = frames_of(TransformersBackbone.from_source(source(kind), *choice), clip)
        kept = 50 if kind == "whisper" else None
        torch.testing.assert_close(frames, expected[0, :kept], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("frozen_layers", [0, "all"])
def test_a_weighted_sum_is_of_the_hidden_states(source, frozen_layers):
    backbone = TransformersBackbone.from_source(source("wavlm"), "weighted", frozen_layers)
    torch.nn.init.normal_(backbone.layer_sum.logits, std=0.1)
    states = torch.stack(own_output(source("wavlm"), noise(1)).hidden_states, dim=2)[0]
    expected = backbone.layer_sum.shares @ torch.nn.functional.layer_norm(states, [16])
    torch.testing.assert_close(frames_of(backbone, noise(1)), expected, atol=2e-3, rtol=0)


def test_only_the_layers_above_the_frozen_ones_learn(source):
    backbone = TransformersBackbone.from_source(source("wav2vec2-bert"), frozen_layers=2)
    frames_of(backbone.train(), noise(1)).sin().sum().backward()
    learning = [name for name, weight in backbone.named_parameters() if weight.grad is not None]
    assert {name.split(".")[3] for name in learning} == {"2"}


def test_training_neither_masks_frames_nor_drops_layers_nor_moves_batch_norm(source):
    config = hf.AutoConfig.from_pretrained(source("wav2vec2-conformer"))
    config.update({key: 0.0 for key in config.to_dict() if "dropout" in key})
    config.update({"layerdrop": 0.9, "mask_time_prob": 0.9})
    backbone = TransformersBackbone(hf.AutoModel.from_config(config).train(), SAMPLES())
    expected, identity = frames_of(backbone, noise(1)), backbone.identity()
    assert torch.equal(frames_of(backbone.train(), noise(1)), expected)
    assert backbone.identity() == identity


@pytest.mark.parametrize("kind", ["whisper", "audio-spectrogram-transformer"])
def test_a_clip_longer_than_the_window_is_heard_to_its_end(source, kind):
    backbone, clip = TransformersBackbone.from_source(source(kind)), noise(9)
    other = torch.cat([clip[:-4000], torch.zeros(4000)])
    frames = frames_of(backbone, clip)
    assert not torch.allclose(frames, frames_of(backbone, other))
    assert len(frames) == pytest.approx(9 * len(frames_of(backbone, noise(1))), rel=0.1)


def test_frames_are_counted_before_any_forward_pass(source):
    backbone = TransformersBackbone.from_source(source("whisper"))
    assert backbone.output_lengths(torch.tensor([16000, 3200])).tolist() == [50, 10]


def test_a_layer_that_is_not_there_and_a_model_of_text_are_refused(source, tiny_model, tmp_path):
    with pytest.raises(InputError, match="layer is 4"):
        TransformersBackbone.from_source(source("sew"), layer=4)
    tiny_model("bert", vocab_size=9).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="bert model with no audio feature extractor"):
        TransformersBackbone.from_source(tmp_path)
    SAMPLES().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="bert model cannot encode a clip"):
        TransformersBackbone.from_source(tmp_path)


def test_a_saved_model_can_name_nothing_but_a_model(source, tmp_path):
    save_model(tmp_path, "check", {}, [TransformersBackbone.from_source(source("sew"))], {}, "")
    index = json.loads((tmp_path / "model.json").read_text())
    index["backbones"][0]["settings"]["model_class"] = "SEWEncoder"
    (tmp_path / "model.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="other than a model"):
        load_model(tmp_path)


@pytest.mark.parametrize(("kind", "windows"), [("wavlm", 2), ("whisper", 3)])
@torch.no_grad()
def test_both_stages_come_from_one_pass(source, kind, windows):
    backbone, runs = TransformersBackbone.from_source(source(kind)), []
    lower = TransformersBackbone.from_source(source(kind), layer=1)
    features = [backbone.front_end(noise(seconds)) for seconds in (5, 1)]
    batch = pad_sequence(features, batch_first=True), torch.tensor(list(map(len, features)))
    with backbone.model.register_forward_hook(lambda *_: runs.append(1)):
        early, late = backbone.stages(*batch)
    assert len(runs) == windows
    torch.testing.assert_close((early, late), (lower(*batch), backbone(*batch)))
