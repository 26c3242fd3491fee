import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.cli import app
from slurpfood.evaluation.labelled import read_labelled
from slurpfood.evaluation.noise import Noise
from slurpfood.paths import ROOT
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json
from slurpfood_prep.tables import read_table, write_table

STORED = ROOT / "tests/stored/format_1"
CLIPS = sorted((ROOT / "corpora/quickstart").rglob("*.opus"))[:6]
# The stored trained model has the first three, and the enrolled one the first two.
LABELS = ["Alarm", "Alarm", "audio", "audio", "play", "weather"]


def slurpfood(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def evaluate(model, data, output, *options):
    slurpfood("evaluate", model, data, "--output_folder", output, *options)
    return read_json(output / "results.json")["tests"]


def table(folder, name):
    return pd.read_csv(folder / "report_tables" / f"{name}.csv", index_col=0)


@pytest.fixture
def data(tmp_path):
    for clip, label in zip(CLIPS, LABELS, strict=True):
        (tmp_path / "new" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, tmp_path / "new" / label)
    return tmp_path / "new"


def sounds(folder, **samples):
    folder.mkdir()
    for name, own in samples.items():
        soundfile.write(folder / f"{name}.wav", own, SAMPLE_RATE)
    return folder


@pytest.fixture
def hiss(tmp_path):
    loud = np.random.default_rng(0).uniform(-0.5, 0.5, SAMPLE_RATE)
    return sounds(tmp_path / "hiss", loud=loud, silent=0 * loud)


def test_a_trained_and_an_enrolled_model_are_compared_clean_and_in_noise(data, hiss, tmp_path):
    runs, noise = tmp_path / "runs", ["--noise_folder", hiss, "--snr_db=-5,10"]
    tests = {
        kind: evaluate(STORED / kind, data, runs / kind, *noise) for kind in ("trained", "enrolled")
    }
    for kind, known in [("trained", 5), ("enrolled", 4)]:
        said = [json.loads(line) for line in slurpfood("predict", STORED / kind, data).splitlines()]
        forced = [line["intent"] or line["best_guess"] for line in said]
        right = [guess == label.lower() for guess, label in zip(forced, LABELS, strict=True)]
        accepted = [line["intent"] is not None for line in said]
        clean = tests[kind]["test"]
        assert (clean["n"], clean["accuracy"]) == (known, np.mean(right[:known]))
        assert clean["right_and_accepted"]["share"] == np.logical_and(right, accepted).sum() / known
        assert clean["false_accepts"]["share"] == np.mean(accepted[known:])
    clean, noisy = (
        read_table(runs / f"trained/predictions_{t}.csv") for t in ("test", "test_snr_-5")
    )
    assert (clean["confidence"] != noisy["confidence"]).all()

    evaluate(STORED / "trained", data, runs / "simulated", "--snr_db", 0)
    slurpfood("report", runs, "--baseline", "trained")
    assert table(runs, "new_scores")["Seeds"].to_dict() == {"trained": 1, "enrolled": 1}
    curve = table(runs, "new_in_hiss_accuracy")[["clean", "SNR 10 dB", "SNR -5 dB"]]
    own = {kind: np.array([t["accuracy"] for t in tests[kind].values()]) for kind in tests}
    assert curve.loc["trained"].tolist() == pytest.approx(100 * own["trained"])
    assert curve.loc["enrolled"].tolist() == pytest.approx(100 * own["enrolled"] * 4 / 5)
    paired = table(runs, "new_in_hiss_difference_from_trained").loc["enrolled", curve.columns]
    assert paired.tolist() == pytest.approx(curve.loc["enrolled"] - curve.loc["trained"])
    assert table(runs, "new_in_simulated_noise_accuracy").index.tolist() == ["trained"]
    strays = 100 * tests["enrolled"]["test"]["false_accepts"]["share"]
    assert table(runs, "false_accepts").loc["enrolled", "new"] == strays
    assert (runs / "report_figures/new_in_hiss_robustness.pdf").is_file()


def test_a_manifest_gets_a_score_for_each_head_and_models_are_pooled_only_by_seed(tmp_path):
    rows = pd.DataFrame({"wav": CLIPS[:3], "scenario": ["alarm", "audio", "calendar"]})
    write_table(rows.assign(action=["set", "volume_up", "set"]), tmp_path / "orders.csv")
    for name, options in [("a", []), ("b", []), ("c", ["--seed", 1]), ("d", ["--seed", 2])]:
        model = shutil.copytree(STORED / "whisper", tmp_path / name / "plain/seed_1/model")
        options += ["--system", "pooled"] * bool(options)
        tests = evaluate(model, tmp_path / "orders.csv", tmp_path / "runs" / name, *options)
    said = read_table(tmp_path / "runs/d/predictions_test.csv")["prediction"]
    heads = tests["test"]["heads"]
    assert heads["action"]["accuracy"] == (said.str.endswith("set") == [True, False, True]).mean()
    assert heads["scenario"]["accuracy"] == tests["test"]["accuracy"]
    slurpfood("report", tmp_path / "runs")
    seeds = table(tmp_path / "runs", "orders_intent_scores")["Seeds"].to_dict()
    assert seeds == {"plain, model=a": 1, "plain, model=b": 1, "pooled": 2}


def test_every_level_has_the_same_audible_noise_at_its_ratio(hiss):
    for clip in map(load_audio, CLIPS):
        added = []
        for copy, snr_db in zip(Noise(["0,20"], hiss, None).copies(clip), [20, 0], strict=True):
            speech = clip * (copy @ clip) / (clip @ clip)
            added.append(copy - speech)
            assert 20 * np.log10(speech.std() / added[-1].std()) == pytest.approx(snr_db, abs=0.3)
        assert np.corrcoef(added)[0, 1] > 0.99
        assert np.array_equal(Noise(["0"], hiss, None).copies(clip)[0], copy)


def test_rooms_are_a_step_of_their_own(tmp_path):
    rooms = sounds(tmp_path / "rooms", echo=np.r_[0.5, np.zeros(799), 0.25])
    noise, clip = Noise([], None, rooms), load_audio(CLIPS[0])
    assert noise.snr_db == {"test_rooms": None}
    echoed = clip + np.r_[np.zeros(800), clip[:-800]] / 2
    assert np.corrcoef(noise.copies(clip)[0], echoed)[0, 1] > 0.999


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"topic": "alarm"}, [], "no labels in a column 'scenario'. Set --target to one of: topic"),
        ({"topic": "tea"}, ["--target", "topic"], r"none of its labels \(tea\) is one of"),
        ({"topic": ["alarm", ""]}, ["--target", "topic"], "have no topic:\n  b"),
        ({"scenario": "alarm", "wav": [CLIPS[0], "gone.wav"]}, [], "gone.wav"),
        ({"scenario": "alarm", "wav_2": CLIPS[0]}, [], "pairs of recordings"),
        ({"scenario": "alarm"}, ["--snr_db", "loud"], "--snr_db is 'loud'"),
        ({"scenario": "alarm"}, ["--snr_db", "10,nan"], "must be decibels"),
        ({"scenario": "alarm"}, ["--noise_folder", "absent"], "absent: cannot be read"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(tmp_path, columns, options, message):
    write_table(pd.DataFrame({"ID": ["a", "b"], "wav": CLIPS[:2]} | columns), tmp_path / "new.csv")
    with pytest.raises(InputError, match=message):
        evaluate(STORED / "trained", tmp_path / "new.csv", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_another_runs_results_are_never_replaced(data, tmp_path):
    trained = shutil.copytree(STORED / "run", tmp_path / "trained")
    assert evaluate(STORED / "trained", data, tmp_path / "out") == evaluate(
        STORED / "trained", data, tmp_path / "out"
    )
    for folder in (trained, tmp_path / "out"):
        before = (folder / "results.json").read_bytes()
        with pytest.raises(InputError, match="holds a different run"):
            evaluate(trained / "model", data, folder)
        assert (folder / "results.json").read_bytes() == before


def test_speech_commands_is_read_without_its_long_recordings_of_noise(tmp_path):
    sounds(tmp_path / "yes", ann_nohash_0=np.zeros(SAMPLE_RATE))
    sounds(tmp_path / "_background_noise_", tap=np.zeros(61 * SAMPLE_RATE))
    assert read_labelled(tmp_path)["intent"].tolist() == ["yes"]
