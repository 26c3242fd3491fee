import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from slurpfood import Answer, Recogniser, load_audio
from slurpfood.audio import SAMPLE_RATE, as_clip
from slurpfood.audio.speech import has_speech
from slurpfood.cli import app
from slurpfood.encoders.transformers import TransformersBackbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.models.intent import IntentModel
from slurpfood.models.rejection import LENGTH_POWER, SHRINKAGE, Gaussians, Judged, Rejection

STORED = Path(__file__).parent / "stored"
SPEECH = STORED / "headset.ogg"
TIME = np.arange(SAMPLE_RATE) / SAMPLE_RATE
CHORD = 0.2 * sum(np.sin(2 * np.pi * hertz * TIME) for hertz in (262, 330, 392))
HISS = np.random.default_rng(0).normal(size=SAMPLE_RATE)


def rows_of(count, width, seed):
    """Three labels, each around its own corner."""
    targets = torch.arange(count) % 3
    noise = torch.randn(count, width, generator=torch.Generator().manual_seed(seed))
    return 50 + noise + 5 * torch.eye(3, width)[targets], targets


def of_length(vectors, frames=1, in_language=1.0):
    return Judged(vectors, torch.tensor([[frames, in_language]]).expand(len(vectors), -1))


def sure_of(targets):
    return torch.eye(3)[targets].log()


@pytest.mark.parametrize("width", [8, 60])
def test_the_distance_is_mahalanobis_s(width):
    (vectors, targets), (others, _) = rows_of(30, width, 0), rows_of(5, width, 1)
    gaussians = Gaussians.fit(vectors, targets)
    residuals = vectors * gaussians.scale - gaussians.means[targets]
    floor = SHRINKAGE * residuals.square().mean()
    precision = (residuals.T @ residuals / 30 / floor + torch.eye(width)).inverse()
    differences = (others * gaussians.scale)[:, None] - gaussians.means
    expected = (differences @ precision * differences).sum(2).amin(1).sqrt()
    torch.testing.assert_close(gaussians.distances(others), expected, rtol=1e-3, atol=0)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(6, 60), st.integers(1, 100), st.sampled_from([4, 384, 4000]))
def test_right_dev_answers_are_kept_and_far_vectors_are_not(train_rows, dev_rows, width):
    dev, targets = rows_of(dev_rows, width, 1)
    dev[::5] += 3  # a second microphone
    rejection = Rejection.fit(
        *rows_of(train_rows, width, 0), of_length(dev), targets, sure_of(targets)
    )
    assert rejection.accepts(of_length(dev)).float().mean() >= 0.95
    assert not rejection.accepts(of_length(dev + 100)).any()


def test_rooms_that_the_fit_has_heard_are_kept_and_a_like_step_elsewhere_is_not():
    (train, targets), (dev, right) = rows_of(600, 12, 0), rows_of(90, 12, 1)
    room, language = 8 * torch.eye(12)[[5, 9]]
    train[:100] += room
    distant = of_length(dev + room)
    rejection = Rejection.fit(train, targets, of_length(dev), right, sure_of(right), 0, distant)
    new = rows_of(200, 12, 2)[0]
    near, far, foreign = (
        rejection.accepts(of_length(new + step)).float().mean() for step in (0, room, language)
    )
    assert near > 0.9 and far > 0.8 and foreign < 0.05


def test_a_long_clip_must_lie_nearer_than_a_short_one():
    dev, targets = rows_of(100, 20, 1)
    rejection = Rejection.fit(*rows_of(300, 20, 0), of_length(dev, 50), targets, sure_of(targets))
    aside = dev + torch.eye(20)[10:].sum(0)
    assert rejection.accepts(of_length(aside, 25)).float().mean() > 0.9
    assert rejection.accepts(of_length(aside, 1000)).float().mean() < 0.1


@pytest.mark.parametrize(("of_dev", "kept", "refused"), [(0.9, 0.3, 0.2), (0.1, 0.1, 0.05)])
def test_another_language_is_refused_but_not_the_accents_of_dev(of_dev, kept, refused):
    dev, targets = rows_of(100, 20, 1)
    judged = of_length(dev, in_language=of_dev)
    rejection = Rejection.fit(*rows_of(300, 20, 0), judged, targets, sure_of(targets))
    assert rejection.accepts(of_length(dev, in_language=kept)).float().mean() >= 0.95
    assert not rejection.accepts(of_length(dev, in_language=refused)).any()


def test_a_sentence_vector_in_a_new_direction_is_refused_though_it_is_near():
    def texts(count, seed):
        vectors, targets = rows_of(count, 20, seed)
        vectors[:, 10:] = 50 + (vectors[:, 10:] - 50) / 5
        return torch.cat([vectors, torch.ones(count, 7)], 1), targets

    (train, train_targets), (dev, targets) = texts(300, 0), texts(100, 1)
    rejection = Rejection.fit(
        train, train_targets, of_length(dev), targets, sure_of(targets), indicators=7
    )
    new = train.mean(0, keepdim=True) + 0.3 * torch.eye(27)[15]
    assert rejection.accepts(of_length(dev)).float().mean() >= 0.95
    assert rejection.gaussians.distances(new[:, :20]) < rejection.threshold
    assert not rejection.accepts(of_length(new))


def test_sounds_are_not_speech_and_a_faint_voice_between_them_is():
    assert not any(has_speech(as_clip(sound)) for sound in (CHORD, HISS, 0 * TIME, 1 + 0 * TIME))
    assert has_speech(load_audio(STORED / "distant.ogg"))
    assert has_speech(as_clip(np.r_[CHORD, load_audio(SPEECH) / 10, CHORD]))


@pytest.mark.parametrize("kind", ["trained", "whisper", "meaning", "phones"])
def test_a_model_with_no_threshold_refuses_what_is_not_speech(kind, tmp_path):
    soundfile.write(tmp_path / "chord.wav", CHORD, SAMPLE_RATE)
    soundfile.write(tmp_path / "silence.wav", 0 * TIME, 8000, subtype="ALAW")
    model = STORED / "format_1" / kind
    output = CliRunner().invoke(app, ["predict", str(model), str(tmp_path), str(SPEECH)]).stdout
    *sounds, speech = map(json.loads, output.splitlines())
    assert [(line["intent"], line["reason"]) for line in sounds] == [(None, "no_speech")] * 2
    assert all(line["best_guess"] and 0 < line["confidence"] <= 1 for line in sounds)
    assert list(speech) == ["file", "intent", "confidence"] and speech["intent"]


def test_a_saved_threshold_refuses_speech_and_may_accept_a_chord(tmp_path):
    model = IntentModel.load(STORED / "format_1/whisper")
    ((guess, confidence),) = model.recognise([load_audio(SPEECH)])
    chord, ((frames, _),) = model.outputs([as_clip(CHORD)])[0]
    near = chord + 1e-3 * (rows_of(30, chord.shape[1], 0)[0] - 50)
    gaussians = Gaussians.fit(near, torch.zeros(30))
    threshold = 2 * float(gaussians.distances(near).max() * frames**LENGTH_POWER)
    model.rejection = Rejection(gaussians, threshold, needs_speech=False)
    model.save(tmp_path, "A card")
    recogniser = Recogniser(tmp_path)
    answer = recogniser.recognise(SPEECH)
    assert (*answer, answer.reason, answer.best_guess) == (None, confidence, "no_match", guess)
    assert recogniser.recognise(CHORD).intent in model.labels


def stages_and_frames(backbone, clip):
    features = backbone.front_end(clip)
    batch = features[None], torch.tensor([len(features)])
    return *backbone.stages(*batch), backbone(*batch)


@pytest.mark.parametrize("layer", ["last", "weighted"])
@pytest.mark.parametrize(("frozen", "judged"), [(0, 2), (1, 2), (2, 2), (3, 3)])
@torch.no_grad()
def test_a_fine_tuned_encoder_is_judged_halfway_up(tiny_model, layer, frozen, judged):
    model, clip = tiny_model("wavlm", num_hidden_layers=4), torch.tensor(HISS).float()
    expected = model(clip[None], output_hidden_states=True).hidden_states[judged]
    packed = Wav2Vec2Backbone.from_model(model, False, layer, frozen)
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    for backbone in packed, TransformersBackbone(model, extractor, layer, frozen):
        early, late, frames = stages_and_frames(backbone, clip)
        torch.testing.assert_close(early, expected, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(late, frames)


def test_a_subclass_answers_through_its_own_forward(tiny_model):
    class Doubled(Wav2Vec2Backbone):
        def forward(self, features, lengths):
            return 2 * super().forward(features, lengths)

    backbone = Doubled.from_model(tiny_model("wavlm"), False)
    _, late, frames = stages_and_frames(backbone, torch.tensor(HISS).float())
    torch.testing.assert_close(late, frames)


def test_an_answer_is_still_a_pair():
    answer = pickle.loads(pickle.dumps(Answer.of("alarm", 0.5, "no_match")))
    assert answer == (None, 0.5) == Answer(intent=None, confidence=0.5)
    assert (answer.reason, answer.best_guess) == ("no_match", "alarm")
