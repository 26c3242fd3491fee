import pytest
import torch

from slurpfood.config.experiment import Experiment
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.testing import check_backbone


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
        (DropsInItsFrontEnd(), "Training changes the front end"),
        (ForgetsASetting(gain=2), "Saving and loading"),
    ],
)
def test_the_checks_catch_a_broken_backbone(backbone, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_backbone(backbone)
