import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.audio import FRAME_SAMPLES, SAMPLE_RATE, load_audio
from slurpfood.experiment import launch
from slurpfood.explain.run import Explainer, Recording
from slurpfood.inference import Recogniser
from slurpfood.model import IntentModel
from slurpfood.paths import ROOT
from slurpfood.pauses import ShortPauses, kept_samples

RECORDINGS = sorted((ROOT / "corpora/quickstart/slurp_real").iterdir())[:40]
WORD = np.sin(np.arange(SAMPLE_RATE // 2, dtype=np.float32))


def room(seconds, level):
    return np.random.default_rng(0).normal(0, level, int(seconds * SAMPLE_RATE))


def test_ordinary_speech_loses_only_its_silent_ends():
    for clip in map(load_audio, RECORDINGS):
        kept = np.flatnonzero(kept_samples(clip))
        assert len(kept) == kept[-1] - kept[0] + 1
        assert np.square(clip[kept]).sum() > 0.995 * np.square(clip).sum()


@given(before=st.integers(4, 200), after=st.integers(4, 200))
def test_the_pauses_around_the_speech_change_nothing(before, after):
    padded = np.pad(WORD, (before * FRAME_SAMPLES, after * FRAME_SAMPLES))
    assert np.array_equal(ShortPauses()(padded), np.pad(WORD, 4 * FRAME_SAMPLES))


@pytest.mark.parametrize("level", [0, 0.001, 0.03])
def test_long_pauses_go_and_every_word_stays(level):
    before = room(3, level)
    before[1000:1040] = 1  # the record button
    quiet_word = WORD / 5
    clip = ShortPauses()(np.r_[before, WORD, room(2, level), quiet_word, room(9, level)])
    assert len(clip) / SAMPLE_RATE == pytest.approx(1.32, abs=0.05)
    assert np.isin(np.r_[WORD, quiet_word], clip).all()


def test_room_tone_goes_beside_pure_silence_too():
    clip = np.r_[room(0.5, 0), room(0.5, 0.03), WORD, room(0.5, 0.03)]
    assert len(ShortPauses()(clip)) / SAMPLE_RATE == pytest.approx(0.66, abs=0.03)


@pytest.mark.parametrize("clip", [np.zeros(400), WORD[:400], room(3, 0), room(3, 0.1)])
def test_a_clip_without_speech_is_never_cut_to_nothing(clip):
    assert np.array_equal(ShortPauses()(clip), clip)


def test_a_run_its_model_and_its_explanation_hear_the_same(tiny_source, tmp_path):
    paths = [tmp_path / f"{seconds}.wav" for seconds in (1, 4)]
    for path in paths:
        soundfile.write(path, np.pad(WORD, int(path.stem) * SAMPLE_RATE), SAMPLE_RATE)
    for name, files in {"train": RECORDINGS[:2], "dev": RECORDINGS[2:4], "test": paths}.items():
        rows = pd.DataFrame({"wav": files, "scenario": ["a", "b"]})
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    run = tmp_path / "run"
    settings = {"encoder": "whisper", "encoder_source": tiny_source("whisper"), "precision": "fp32"}
    settings |= {"manifests": tmp_path, "output_folder": run, "cache_folder": tmp_path}
    launch(["oov", "--number_of_epochs=1", *(f"--{k}={v}" for k, v in settings.items())])

    scored = pd.read_csv(run / "predictions_test.csv")["confidence"].tolist()
    answered = [Recogniser(run / "model").recognise(path).confidence for path in paths]
    assert scored + answered == pytest.approx([scored[0]] * 4, abs=1e-4)

    model = IntentModel.load(run / "model").requires_grad_(False)
    for method in ("occlusion", "paper"):
        spans = pd.DataFrame(Explainer(None, "cpu")._rows(model, method, [Recording(paths[1], "")]))
        assert spans["start"][spans["score"].abs() > 1e-6].between(3.75, 4.5).all()
        assert spans["score"][spans["start"] == 4].abs().item() > 0
