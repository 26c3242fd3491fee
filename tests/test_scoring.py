"""Scoring a set for rejection, which should give what `predict` will judge."""

import pandas as pd
import pytest
import torch

from slurpfood.audio import load_audio
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.features.cache import CachedFrontEnd
from slurpfood.features.sources import Source
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import MeanPooling, normalised
from slurpfood.paths import sample_speech
from slurpfood.training.examples import Examples
from slurpfood.training.scoring import score

ROWS = pd.DataFrame({"wav": sample_speech(2), "intent": ["on", "off"], "duration": [2.0, 1.0]})


@pytest.fixture
def model(tiny_model):
    backbone = Wav2Vec2Backbone.from_model(tiny_model("wavlm"), normalise=False)
    labels = Labels.of_split("intent", {"train": ROWS})
    return IntentModel(backbone, MeanPooling(), labels, speech_only=False)


@pytest.fixture
def examples(model, tmp_path):
    return Examples(ROWS, model, Source("audio", [CachedFrontEnd(model.backbone, tmp_path)]))


def calls_of(module):
    calls = []
    module.register_forward_hook(lambda *_: calls.append(1))
    return calls


def assert_as_predicted(scores, model):
    expected = model.outputs(list(map(load_audio, ROWS["wav"])))
    torch.testing.assert_close((scores.judged, scores.log_probabilities), expected)


def test_the_scores_and_the_judged_vectors_come_from_one_pass(model, examples):
    calls = calls_of(model.backbone.upper.layers[0])
    scores = score(model, examples, for_rejection=True)
    assert len(calls) == 1
    assert_as_predicted(scores, model)


def test_a_brain_may_call_the_parts_itself(model, examples):
    def evaluate_batch(batch):
        lengths = torch.tensor(batch.lengths).flatten()
        frames = normalised(model.backbone(batch.features, lengths), lengths)
        return model.heads(model.pooling(frames, lengths)).mean()

    assert_as_predicted(score(model, examples, evaluate_batch, for_rejection=True), model)


def test_a_hook_on_the_backbone_still_fires(model, examples):
    calls = calls_of(model.backbone)
    score(model, examples, for_rejection=True)
    assert calls
