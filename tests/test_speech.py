import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from slurpfood.audio import SAMPLE_RATE, as_clip, load_audio
from slurpfood.audio.speech import SpeechOnly, speech_mask
from slurpfood.config.launch import launch
from slurpfood.explain.run import Explainer, Recording
from slurpfood.inference import Recogniser
from slurpfood.models.intent import IntentModel
from slurpfood.paths import ROOT
from slurpfood.runtime.speech import WINDOW_SAMPLES

RECORDINGS = sorted((ROOT / "corpora/quickstart/slurp_real").glob("*-headset.opus"))[:40]
FIRST, SECOND = (load_audio(path) for path in RECORDINGS[:2])


def room(seconds, level):
    return np.random.default_rng(0).normal(0, level, int(seconds * SAMPLE_RATE))


def clatter(seconds):
    """Hiss that swells, with something dropped twice a second."""
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return room(seconds, 0.008) * (1.5 + np.sin(2 * time) + 8 * np.exp(-60 * (time % 0.5)))


def share_kept(speech, before=(), after=(), noise=0):
    mask = speech_mask(as_clip(np.r_[before, speech, after] + noise))[len(before) :][: len(speech)]
    return np.square(speech[mask]).sum() / np.square(speech).sum()


def test_ordinary_speech_is_kept():
    assert min(map(share_kept, map(load_audio, RECORDINGS))) > 0.995


@pytest.mark.parametrize("corpus", ["arabic", "mandarin", "english_digits"])
def test_peoples_short_words_are_kept_alone_and_quietly_after_another(shared_data, corpus):
    words = list(map(load_audio, sorted((shared_data / "commands" / corpus).glob("*/*/1.*"))[:30]))
    assert min(map(share_kept, words)) > 0.95  # the rest is a breath or a rustle
    assert min(share_kept(word / 10, np.r_[FIRST, room(0.4, 0)]) for word in words) > 0.9


@settings(max_examples=15)
@given(before=st.floats(0.5, 5), after=st.floats(0.5, 5), level=st.sampled_from([0, 0.001, 0.02]))
def test_the_pauses_around_the_speech_go(before, after, level):
    heard = SpeechOnly()(as_clip(np.r_[room(before, level), FIRST, room(after, level)]))
    assert len(heard) == pytest.approx(len(SpeechOnly()(FIRST)), abs=0.4 * SAMPLE_RATE)


def test_noise_that_is_not_steady_goes_too():
    pause = room(4, 0)
    clip = np.r_[pause, FIRST, pause]
    noise = clatter(len(clip) / SAMPLE_RATE + 1)[: len(clip)]
    assert share_kept(FIRST, pause, pause, noise) > 0.99
    assert len(SpeechOnly()(as_clip(clip + noise))) < len(FIRST) + 0.5 * SAMPLE_RATE


@pytest.mark.parametrize("decibels", [10, 20, 30])
def test_quiet_speech_is_kept_after_loud_speech_or_a_burst(decibels):
    burst = room(0.4, 0.2) * np.geomspace(1, 0.05, int(0.4 * SAMPLE_RATE))
    for loud in (FIRST, burst):
        assert share_kept(SECOND * 10 ** (-decibels / 20), np.r_[loud, room(0.5, 0)]) > 0.98


def test_a_sound_that_the_detector_is_unsure_of_is_kept():
    whistle = np.sin(np.arange(SAMPLE_RATE) * 0.8)
    assert share_kept(whistle, room(2, 0), room(2, 0)) == pytest.approx(1)
    assert len(SpeechOnly()(as_clip(np.pad(whistle, 40_000)))) < 1.4 * SAMPLE_RATE


@pytest.mark.parametrize("clip", [np.zeros(400), room(0.025, 0.1), room(3, 0), room(3, 0.1)])
def test_a_clip_without_speech_is_kept_whole(clip):
    assert speech_mask(clip).all()


def test_finding_speech_leaves_torchs_threads_alone():
    program = (
        "import torch; torch.set_num_threads(2); from slurpfood.audio.speech import speech_mask;"
        "speech_mask(torch.ones(400).numpy()); assert torch.get_num_threads() == 2"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.fixture
def train(tiny_source, tmp_path):
    """Gives a run's folder, two files that differ in their pauses, and their confidences."""
    paths = [tmp_path / f"{windows}.wav" for windows in (32, 125)]
    for path in paths:
        soundfile.write(path, np.pad(FIRST, int(path.stem) * WINDOW_SAMPLES), SAMPLE_RATE)
    for name, files in {"train": RECORDINGS[4:6], "dev": RECORDINGS[2:4], "test": paths}.items():
        rows = pd.DataFrame({"wav": files, "scenario": ["a", "b"]})
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    run = tmp_path / "run"
    chosen = {"encoder": "whisper", "encoder_source": tiny_source("whisper"), "precision": "fp32"}
    chosen |= {"manifests": tmp_path, "output_folder": run, "cache_folder": tmp_path}

    def scored(*changes):
        launch(
            ["oov", "--number_of_epochs=1", *(f"--{k}={v}" for k, v in chosen.items()), *changes]
        )
        confidences = pd.read_csv(run / "predictions_test.csv")["confidence"].tolist()
        answered = [Recogniser(run / "model").recognise(path).confidence for path in paths]
        assert answered == pytest.approx(confidences, abs=1e-4)
        return run, paths, confidences

    return scored


def test_a_run_its_model_and_its_explanation_hear_the_same(train):
    run, paths, (short, long) = train()
    assert short == pytest.approx(long, abs=1e-4)

    model = IntentModel.load(run / "model").requires_grad_(False)
    for method in ("occlusion", "paper"):
        spans = pd.DataFrame(Explainer(None, "cpu")._rows(model, method, [Recording(paths[1], "")]))
        starts = spans["start"][spans["score"].abs() > 1e-6]
        assert len(starts) > 2
        assert starts.between(3.6, 4.2 + len(FIRST) / SAMPLE_RATE).all()


def test_a_setting_makes_a_run_and_its_model_hear_the_pauses(train):
    _, _, (short, long) = train("--speech_only=false")
    assert abs(short - long) > 1e-3
