"""Attribution on models whose right answer is known, and `slurpfood explain` from end to end."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import IntegratedGradients
from typer.testing import CliRunner

from slurpfood.audio import SAMPLE_RATE, as_clip, decode
from slurpfood.audio.speech import SpeechOnly
from slurpfood.cli import app
from slurpfood.config.launch import launch
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.explain import alignment, attribution, integration
from slurpfood.explain.run import JOURNAL, as_heard
from slurpfood.explain.words import Span, windows
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import MeanPooling
from slurpfood.paths import shipped
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.tables import read_table

LABELS = Labels("scenario", {name: [name] for name in "abc"})
PITCHES = [400, 800, 1200, 1600, 2000]  # the first three are the classes
TONE_SECONDS = 0.1
TRANSCRIPTS = ["wake me at 7", "mail jo@x.com .", "", "बत्ती जलाओ", "=sum $x$ the end"]
METHODS = {
    "gradients": lambda *arguments: attribution.gradients(*arguments, most_steps=72),
    "occlusion": attribution.occlusion,
    "paper": attribution.paper,
}


class Pitches(Backbone):
    """A frame is the energy at each pitch."""

    width, frame_seconds = len(PITCHES), 0.02

    def front_end(self, clip):
        spectrum = torch.fft.rfft(clip.unfold(0, 320, 320), norm="forward")
        return torch.view_as_real(spectrum[:, [pitch // 50 for pitch in PITCHES]]).square().sum(2)


class RecurrentPitches(Pitches):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(self.width, self.width, batch_first=True)

    def forward(self, features, lengths):
        return self.lstm(features)[0]


@pytest.fixture
def listener():
    model = IntentModel(Pitches(), MeanPooling(), LABELS, output_norm=False).requires_grad_(False)
    model.heads.linear.weight.copy_(50 * torch.eye(3, len(PITCHES)))
    return model


@pytest.fixture
def transformer(tiny_source):
    def make(frozen_layers=0):
        backbone = Wav2Vec2Backbone.from_source(tiny_source("wavlm"), frozen_layers=frozen_layers)
        return IntentModel(backbone, MeanPooling(), LABELS).requires_grad_(False)

    return make


def tones(words):
    time = torch.arange(round(TONE_SECONDS * SAMPLE_RATE)) / SAMPLE_RATE
    clip = torch.cat([torch.sin(2 * torch.pi * PITCHES[word] * time) for word in words])
    return clip, [Span("x", n * TONE_SECONDS, (n + 1) * TONE_SECONDS) for n in range(len(words))]


def speech(seconds):
    clip = 0.1 * torch.randn(seconds * SAMPLE_RATE, generator=torch.Generator().manual_seed(1))
    return [clip], [windows(seconds, "")]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("example", [[[1, 3, 4]], [[3, 4, 3, 2]], [[3, 4, 4], [0, 3]]])
def test_the_deciding_word_ranks_first_and_the_others_get_nothing(listener, method, example):
    found = METHODS[method](listener, *zip(*map(tones, example), strict=True))
    words = np.concatenate(example)
    assert found.answer == words.min()
    assert np.argmax(found.scores) == words.argmin()
    assert np.abs(found.scores)[words > 2].max() < 0.01 * max(found.scores)


@pytest.mark.parametrize("frozen_layers", [0, 2, "all"])
def test_scores_sum_to_the_change_in_log_odds(transformer, frozen_layers):
    model, (clips, spans) = transformer(frozen_layers), speech(1)
    found = attribution.gradients(model, clips, spans, most_steps=72)
    model.speech_only = False  # the finder would bring the faint noise up to the level of speech
    ends = model.log_probabilities([clips[0], attribution.faint_noise(clips[0])])
    spoken, baseline = attribution.log_odds(ends, found.answer).tolist()
    error = abs(sum(found.scores) / (spoken - baseline) - 1)
    assert error == pytest.approx(found.completeness_error, abs=1e-3)
    assert error < 0.02


def test_scores_equal_those_of_captums_integrated_gradients(transformer):
    model, (clips, _) = transformer(), speech(1)
    found = attribution.gradients(model, clips, [[Span("a", 0, 3 / 7), Span("b", 3 / 7, 1)]], 72)
    ends = model.backbone.front_end_batch([clips[0], attribution.faint_noise(clips[0])])

    def forward(frames):
        scores = model(frames, torch.full([len(frames)], frames.shape[1]))
        return attribution.log_odds(scores, found.answer)

    by_frame = IntegratedGradients(forward).attribute(*(end[None] for end in ends))[0].sum(dim=1)
    expected = [float(part.sum()) for part in by_frame.split([21, 28])]
    assert found.scores == pytest.approx(expected, abs=0.02 * np.abs(expected).sum())


def test_a_recurrent_encoder_has_complete_scores():
    torch.manual_seed(0)
    model = IntentModel(RecurrentPitches(), MeanPooling(), LABELS).requires_grad_(False).eval()
    clip, spans = tones([3, 1, 4])
    assert attribution.gradients(model, [clip], [spans], 72).completeness_error < 0.02


def test_gradients_that_do_not_converge_give_way_to_occlusion(listener):
    listener.backbone.forward = lambda features, lengths: (100 * features).floor() / 100
    clip, spans = tones([3, 1, 4])
    found = attribution.gradients(listener, [clip], [spans], 72)
    assert found.completeness_error == pytest.approx(1)
    assert "occluded" in found.note
    assert np.argmax(found.scores) == 1


def test_an_answer_that_noise_gets_too_is_explained_by_occlusion(listener):
    listener.heads.centre[1] = -0.1
    clip, spans = tones([3, 1, 4])
    found = attribution.gradients(listener, [clip], [spans], 72)
    assert "occluded" in found.note
    assert np.argmax(found.scores) == 1


def jumps(*places):
    """A score with a steep rise at each place, as one part each, for `integrate`."""

    def measure(x):
        rises = np.tanh(300 * (x[:, None] - np.array(places)))
        return rises.sum(axis=1), 300 * (1 - rises**2)

    return measure, -len(places), len(places)


def test_steps_go_where_the_score_jumps():
    found = integration.integrate(*jumps(0.21, 0.77), most_steps=72)
    assert found.is_usable
    assert found.shares == pytest.approx([2, 2], rel=0.05)
    assert not integration.integrate(*jumps(0.21, 0.77), most_steps=8).is_usable


def test_misses_that_cancel_do_not_pass_for_convergence():
    measure, *_ = jumps(0.25, 0.75)

    def up_then_down(x):
        _, slopes = measure(x)
        scores = np.tanh(300 * (x - 0.25)) - np.tanh(300 * (x - 0.75)) + x
        return scores, np.c_[slopes * [1, -1], np.ones_like(x)]

    early, late = (integration.integrate(up_then_down, 0, 1, steps) for steps in (8, 128))
    assert (early.error < 0.01, early.is_usable) == (True, False)
    assert late.shares == pytest.approx([2, -2, 1], rel=0.05)


def peak_tensor_bytes(work):
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max()


def test_memory_is_flat_from_20_to_200_steps(transformer, monkeypatch):
    model, sizes = transformer(), []
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    monkeypatch.setattr(integration, "TOLERANCE", 0)
    few, many = (
        peak_tensor_bytes(partial(attribution.gradients, model, *speech(1), steps))
        for steps in (20, 200)
    )
    assert sum(sizes) == 2 + 20 + 2 + 200
    assert 1e6 < many < 1.05 * few


def test_the_clip_that_is_explained_is_the_one_that_the_model_hears(transformer):
    speech = decode(shipped("corpora/quickstart/slurp_real/audio-1-headset.opus"))
    samples = as_clip(np.concatenate([np.full(3 * SAMPLE_RATE, 0.01), speech]))
    clip, _ = as_heard(transformer(), samples, [Span("x", 3, 4)])
    assert len(clip) < len(samples)
    assert np.array_equal(clip, SpeechOnly()(samples))


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    def run(encoder, source, pairs=False, **columns):
        folder = tmp_path_factory.mktemp(encoder)
        paths = sorted(Path(shipped("corpora/quickstart")).rglob("*.opus"))
        for number, name in enumerate(["test", "dev", "train"]):
            own = paths[5 * number : 5 * number + 5]
            audio = {"wav": own, "wav_2": own[0]} if pairs else {"wav": own}
            rows = pd.DataFrame({"ID": list("vwxyz"), "scenario": list("ababa")} | audio | columns)
            write_manifest(rows, folder / f"{name}.csv")
        settings = {"encoder": encoder, "encoder_source": source, "number_of_epochs": 1}
        settings |= {"manifests": folder, "output_folder": folder / "run", "cache_folder": folder}
        launch(["original", "--device=cpu", *(f"--{k}={v}" for k, v in settings.items())])
        return folder / "run"

    return run


@pytest.fixture(scope="module")
def trained(train, tiny_source):
    return train("wavlm", tiny_source("wavlm"), transcript=TRANSCRIPTS)


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture
def explain(tiny_ctc, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment, "LEAST_MATCH", 0)  # a random aligner matches nothing
    file = tmp_path / "mine.yaml"
    file.write_text(f"aligner_source: {tiny_ctc}\ncache_folder: {tmp_path}\nmost_steps: 2\n")

    def invoke(run, *arguments):
        words = ["explain", str(run), f"--settings_file={file}", "--device=cpu", *arguments]
        return CliRunner().invoke(app, words, catch_exceptions=False).output

    return invoke


def test_every_clip_is_in_the_table_and_special_cases_are_named(run, explain, tmp_path):
    control = shutil.copytree(run, tmp_path / "control")
    output = explain(run, "--control", str(control))
    table = read_table(run / "explanation_gradients.csv")
    words = table.groupby("ID")["word"].agg(" ".join).str.strip()
    assert words.tolist() == [*TRANSCRIPTS[:3], "", TRANSCRIPTS[4]]
    assert set(table.loc[table["stopword"] == "True", "word"]) == {"me", "at", "the"}
    answers = ["ID", "label", "prediction"]
    predicted = read_table(run / "predictions_test.csv")[answers]
    assert set(map(tuple, table[answers].to_numpy())) == set(map(tuple, predicted.to_numpy()))
    assert "no transcript, in 1 of the clips: x" in output
    assert "alphabet, in 1 of the clips: y" in output
    assert "jo@x.com" in output
    assert "control, right" in output
    explain(run, "--method=paper", "--clips=1")
    assert read_table(run / "explanation_paper.csv")["score"].astype(float).any()
    assert (run / "explanation_gradients.png").read_bytes().startswith(b"\x89PNG")
    assert (run / "explanation_gradients.pdf").read_bytes().startswith(b"%PDF")


def test_an_annotated_explanation_is_kept(run, explain):
    explain(run, "--clips=1")
    (run / "explanation_gradients.csv").write_text("my notes")
    explain(run, "--clips=1")
    assert [path.read_text() for path in run.glob("kept_*/*")] == ["my notes"]
    assert len(read_table(run / "explanation_gradients.csv"))


def test_a_stopped_job_goes_on_and_other_settings_start_afresh(run, explain, monkeypatch):
    explain(run)
    whole, journal = (run / "explanation_gradients.csv").read_bytes(), run / JOURNAL
    journal.write_bytes(journal.read_bytes()[:-40])
    calls, gradients = [], attribution.gradients
    monkeypatch.setattr(attribution, "gradients", lambda *a: calls.append(1) or gradients(*a))
    explain(run)
    assert (len(calls), (run / "explanation_gradients.csv").read_bytes()) == (1, whole)
    explain(run, "--clips=3", "--seed=5", "--stopwords=[wake]")
    assert len(calls) == 1
    explain(run, "--clips=2", "--most_steps=3")
    assert len(calls) == 3


def test_a_large_fine_tuned_encoder_is_occluded_unless_gradients_are_asked_for(
    run, explain, monkeypatch
):
    monkeypatch.setattr("slurpfood.explain.run.MOST_TRAINED_WEIGHTS", 1000)
    assert "explanation_occlusion.csv" in explain(run, "--clips=1")
    assert "explanation_gradients.csv" in explain(run, "--clips=1", "--method=gradients")


def test_phones_in_pairs_without_transcripts_are_occluded_over_time(train, tiny_ctc, explain):
    run = train("phones", tiny_ctc, pairs=True)
    explain(run, "--clips=1", f"--aligner_source={run}")  # no aligner is needed
    table = read_table(run / "explanation_occlusion.csv")
    assert set(table["recording"]) == {"1", "2"}
    assert set(table["word"]) == set(table["completeness_error"]) == {""}
    assert table["score"].astype(float).any()
    with pytest.raises(InputError, match="--method=occlusion"):
        explain(run, "--method=gradients")


def test_mistakes_are_refused_before_any_work(run, explain, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    manifest = other / "manifests" / "test.csv"
    manifest.write_text(manifest.read_text().replace("\nv,", "\nu,").replace(".opus", ".gone", 1))
    for folder, arguments, complaint in [
        (tmp_path, [], "finished run"),
        (run, ["--clip=3"], "'clip' is not a setting"),
        (run, ["--clips=0"], "clips is 0"),
        (run, ["--method=lime"], "method is 'lime'"),
        (run, [f"--control={other}"], "test sets differ"),
        (other, [], r"\.gone"),
    ]:
        with pytest.raises(InputError, match=complaint):
            explain(folder, *arguments)
    assert not list(tmp_path.glob(f"*/{JOURNAL}"))
