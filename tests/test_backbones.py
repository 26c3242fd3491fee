import json
from functools import partial

import pytest
import torch
from speechbrain.nnet.adapters import HoulsbyAdapterLinear

from slurpfood.config.experiment import Experiment
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.class_names import STABLE_NAMES, class_name, class_named
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood.models.folder import save_model
from slurpfood.testing import check_backbone
from slurpfood_prep.errors import InputError


@pytest.mark.parametrize("kind", ["wavlm", "wav2vec2", "hubert", "whisper"])
@pytest.mark.parametrize("frozen_layers", [0, "half", "all"])
def test_shipped_encoders_keep_the_rules(tiny_source, kind, frozen_layers):
    options = [f"--encoder={kind}", f"--frozen_layers={frozen_layers}"]
    experiment = Experiment.from_arguments(
        ["oov", *options, f"--encoder_source={tiny_source(kind)}"]
    )
    backbone = experiment.load()["backbone"]
    check_backbone(backbone)
    assert backbone.is_frozen == (frozen_layers == "all")


@pytest.mark.parametrize("frozen_layers", [0, 1, "all"])
def test_a_weighted_sum_keeps_the_rules(tiny_model, frozen_layers):
    model = tiny_model("wavlm", layerdrop=0.5)
    backbone = Wav2Vec2Backbone.from_model(model, False, "weighted", frozen_layers)
    check_backbone(backbone)
    assert backbone.layer_sum.logits.requires_grad


def with_adapter(source, adapter="lora", frozen_layers=1, **options):
    return Wav2Vec2Backbone.from_source(source, "last", frozen_layers, adapter, **options)


@pytest.mark.parametrize("adapter", ["lora", partial(HoulsbyAdapterLinear, projection_size=4)])
def test_only_the_adapters_learn_and_they_are_saved(tiny_source, adapter):
    backbone = with_adapter(tiny_source("wavlm"), adapter)
    trained = {name: w for name, w in backbone.named_parameters() if w.requires_grad}
    assert all(name.startswith("upper.") and ".adapter_" in name for name in trained)
    for weight in trained.values():  # LoRA starts as no change at all
        torch.nn.init.normal_(weight, std=0.1)
    check_backbone(backbone)


def test_lora_starts_as_the_pretrained_model_and_only_where_it_is_asked_for(tiny_source):
    source, features = tiny_source("wavlm"), (torch.randn(1, 9, 32), torch.tensor([9]))
    adapted = with_adapter(source, adapter_layers="*.inputs")
    assert adapted.adapted == ["layers.0.attention.inputs", "layers.1.attention.inputs"]
    assert torch.equal(adapted(*features), with_adapter(source, None)(*features))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"adapter": "dora"}, "adapter must be lora"),
        ({"frozen_layers": "all"}, "none is left"),
        ({"adapter_layers": ["*q_proj"]}, "names such as .*attention.inputs"),
        ({"adapter": None, "adapter_layers": ["*"]}, "no effect without an adapter"),
        ({"adapter": HoulsbyAdapterLinear}, "projection_size"),
    ],
)
def test_an_adapter_that_could_do_nothing_is_refused(tiny_source, options, complaint):
    with pytest.raises(InputError, match=complaint):
        with_adapter(tiny_source("wavlm"), **options)


@pytest.mark.parametrize("kind", [Wav2Vec2Backbone, WhisperBackbone])
def test_another_kind_of_source_is_sent_to_the_plain_path(tiny_source, kind):
    with pytest.raises(InputError, match="--encoder=transformers"):
        kind.from_source(tiny_source("unispeech"))


def test_a_model_names_our_backbone_and_not_its_module(tiny_source, tmp_path):
    save_model(tmp_path, "check", {}, [with_adapter(tiny_source("wavlm"))], {}, card="")
    index = (tmp_path / "model.json").read_text()
    assert json.loads(index)["backbones"][0]["class"] == "wav2vec2"
    assert "slurpfood." not in index


@pytest.mark.parametrize("name", STABLE_NAMES)
def test_each_stable_name_leads_to_its_class_and_back(name):
    assert class_name(class_named(name, torch.nn.Module)) == name


def test_layer_drop_never_changes_which_layer_is_pooled(tiny_model):
    quiet = {"hidden_dropout": 0, "attention_dropout": 0, "activation_dropout": 0}
    model = tiny_model("wavlm", layerdrop=0.5, **quiet)
    features, lengths = torch.randn(1, 9, 16), torch.tensor([9])
    first, second = (Wav2Vec2Backbone.from_model(model, False, layer) for layer in (1, 2))
    dropped, kept = (backbone(features, lengths).sum().item() for backbone in (first, second))
    seen = {second.train()(features, lengths).sum().item() for _ in range(30)}
    assert sorted(seen) == pytest.approx(sorted([dropped, kept]))


class Slices(Backbone):
    width = 400

    def front_end(self, clip):
        return clip.unfold(0, 400, 400)


class CentresOverPadding(Slices):
    def forward(self, features, lengths):
        return features - features.mean(1, keepdim=True)


class MiscountsItsFrames(Slices):
    def forward(self, features, lengths):
        return features[:, ::2]


class DropsInItsFrontEnd(Slices):
    def front_end(self, clip):
        return torch.nn.functional.dropout(super().front_end(clip), training=self.training)


class ForgetsASetting(Slices):
    def __init__(self, gain=1):
        super().__init__()
        self.gain = gain

    def front_end(self, clip):
        return super().front_end(clip * self.gain)


@pytest.mark.parametrize(
    ("backbone", "complaint"),
    [
        (CentresOverPadding(), "batch mates"),
        (MiscountsItsFrames(), "output_lengths"),
        (DropsInItsFrontEnd(), "Training changes the front end"),
        (ForgetsASetting(gain=2), "Saving and loading"),
    ],
)
def test_the_checks_catch_a_broken_backbone(backbone, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_backbone(backbone)
