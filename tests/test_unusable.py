"""A published corpus's repeated, missing and damaged recordings."""

import json
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
import soundfile

from slurpfood.config.launch import launch
from slurpfood.training.brain import ResumableBrain
from slurpfood_prep.errors import InputError
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.prepare import build_split, prepare_split
from slurpfood_prep.slurp import read_slurp
from slurpfood_prep.split_folder import read_description, read_split
from slurpfood_prep.tables import read_table

SIZES = {"train": 700, "devel": 40, "test": 60}


def sentence(number, file, scenario=None):
    entry = {"slurp_id": number, "sentence": f"sentence {number}", "action": f"do{number % 5}"}
    entry |= {"scenario": scenario or ["play", "alarm"][number % 2]}
    return json.dumps(entry | {"recordings": [{"file": file}]}) + "\n"


def record(path, seed, samples=800):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, samples), 16_000)


@pytest.fixture
def slurp(tmp_path):
    folder, number = tmp_path / "slurp", 0
    for subset, size in SIZES.items():
        lines = []
        for row in range(size):
            number += 1
            record(folder / f"slurp_real/{subset}{row}.wav", number)
            lines.append(sentence(number, f"{subset}{row}.wav"))
        (folder / f"{subset}.jsonl").write_text("".join(lines))
    return folder


def list_again(path, file):
    path.write_text(path.read_text() + sentence(9000, file, "alarm"))


def outcomes(stored):
    return {row["ID"]: row["outcome"] for row in stored["unusable"]}


def test_a_recording_under_two_sentences_keeps_the_first(slurp):
    list_again(slurp / "train.jsonl", "train1.wav")
    assert read_slurp(slurp).query("ID == 'train1.wav'")["scenario"].tolist() == ["play"]
    split, description = build_split("original", slurp)
    assert len(split["train"]) == SIZES["train"]
    assert outcomes(description) == {"train1.wav#2": "left out"}


def test_prepare_leaves_out_training_rows_keeps_test_rows_and_names_both(slurp, tmp_path, caplog):
    audio, out = slurp / "slurp_real", tmp_path / "out"
    (audio / "train0.wav").unlink()
    (audio / "train1.wav").write_bytes(b"")
    record(audio / "train2.wav", 0, samples=61 * 16_000)
    record(audio / "devel0.wav", 0, samples=100)
    (audio / "test0.wav").write_text("not audio")
    list_again(slurp / "test.jsonl", "train5.wav")
    prepare_split("original", slurp, out)
    expected = dict.fromkeys(["train0.wav", "train1.wav", "train2.wav", "devel0.wav"], "left out")
    expected |= dict.fromkeys(["test0.wav", "train5.wav#2"], "counted as wrong")
    assert outcomes(read_description(out)) == expected
    assert all(name in caplog.text for name in expected)
    assert [len(table) for table in read_split(out).values()] == [697, 39, 61]


def test_one_row_in_a_hundred_may_be_unusable_and_no_more(slurp, tmp_path):
    for row in range(8):
        (slurp / f"slurp_real/train{row}.wav").unlink()
    assert len(prepare_split("original", slurp, tmp_path / "out")) == 8
    list_again(slurp / "train.jsonl", "train9.wav")
    with pytest.raises(InputError, match=r"(?s)broken: 9 of 801 rows.*train9.*train0"):
        prepare_split("original", slurp, tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def spoil_samples(path):
    """Damage that no header shows."""
    soundfile.write(path, np.full(800, np.nan), 16_000, "FLOAT")


@pytest.fixture
def run(tmp_path):
    """Runs a recipe on an encoder that only cuts a clip into frames, and gives its results."""
    (tmp_path / "plain_frames.py").write_text(
        "from slurpfood.encoders.base import Backbone\n"
        "class Frames(Backbone):\n"
        "    width, ignores_pauses = 80, True\n"
        "    def front_end(self, clip): return clip.unfold(0, 80, 80)\n"
        "class First:\n"
        "    def __init__(self, **_): pass\n"
        "    def encode(self, recordings): pass\n"
        "    def fit(self, recordings, seed, dev): self.intent = min(recordings['intent'])\n"
        "    def predict(self, recordings): return [self.intent] * len(recordings)\n"
    )
    (tmp_path / "frames.yaml").write_text("backbone: !new:plain_frames.Frames")
    (tmp_path / "first.yaml").write_text("recipe: kshot\nclassifier: !name:plain_frames.First")

    def launched(experiment, folder="run", **settings):
        settings |= {"encoder": tmp_path / "frames.yaml", "cache_folder": tmp_path / "cache"}
        settings |= {"output_folder": tmp_path / folder, "device": "cpu", "precision": "fp32"}
        launch([str(experiment), *(f"--{key}={value}" for key, value in settings.items())])
        return json.loads((tmp_path / folder / "results.json").read_text())

    return launched


QUICK = {"number_of_epochs": 1, "batch_size": 200}


def test_a_run_goes_on_past_unusable_rows_and_resumes_with_the_same(
    slurp, run, tmp_path, monkeypatch
):
    audio = slurp / "slurp_real"
    list_again(slurp / "train.jsonl", "train9.wav")
    (audio / "train0.wav").unlink()
    spoil_samples(audio / "train1.wav")
    record(audio / "devel0.wav", 0, samples=100)
    (audio / "test0.wav").unlink()
    spoil_samples(audio / "test1.wav")
    list_again(slurp / "test.jsonl", "test5.wav")
    shutil.copy(audio / "train7.wav", audio / "test2.wav")
    shutil.copy(audio / "train8.wav", audio / "devel1.wav")
    unbroken = run("original", "unbroken", data_folder=slurp, **QUICK)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        step = ResumableBrain.optimizers_step
        stop = lambda brain: (step(brain), signal.raise_signal(signal.SIGTERM))  # noqa: E731
        patch.setattr(ResumableBrain, "optimizers_step", stop)
        run("original", data_folder=slurp, **QUICK)
    results = run("original", data_folder=slurp, **QUICK)

    wrong = ["test0.wav", "test1.wav", "test2.wav", "test5.wav#2"]
    expected = dict.fromkeys(["train9.wav#2", "train0.wav", "train1.wav", "devel0.wav"], "left out")
    expected |= dict.fromkeys(wrong, "counted as wrong") | {"devel1.wav": "kept"}
    assert outcomes(results) == outcomes(unbroken) == expected
    assert all(name in (tmp_path / "run/log.txt").read_text() for name in expected)
    assert len(read_table(tmp_path / "run/manifests/train.csv")) == 698
    answers = read_table(tmp_path / "run/predictions_test.csv")
    assert answers["ID"][answers["prediction"] == ""].tolist() == wrong
    assert results["tests"]["test"]["accuracy"] == sum(answers.label == answers.prediction) / 61
    assert answers.equals(read_table(tmp_path / "unbroken/predictions_test.csv"))


def test_every_pair_with_an_unusable_recording_counts_as_wrong(slurp, run, tmp_path):
    pairs = build_split("da_cg", slurp, lists="generated")[0]["test"]
    spoil_samples(spoilt := pairs["wav_2"][0])
    results = run("da_cg", data_folder=slurp, lists="generated", **QUICK)
    touched = pairs["ID"][(pairs[["wav", "wav_2"]] == spoilt).any(axis=1)]
    assert outcomes(results) == dict.fromkeys(touched, "counted as wrong")
    assert results["tests"]["test"]["n"] == len(pairs)


def test_a_test_set_of_copies_scores_nothing(slurp, run):
    for row in range(SIZES["test"]):
        shutil.copy(slurp / f"slurp_real/train{row}.wav", slurp / f"slurp_real/test{row}.wav")
    assert run("original", data_folder=slurp, **QUICK)["tests"]["test"]["accuracy"] == 0


def test_a_copy_that_proves_broken_in_decoding_is_not_trained_on(slurp, run, tmp_path):
    for row in range(9):
        spoil_samples(slurp / f"slurp_real/train{row}.wav")
    with pytest.raises(SystemExit, match="broken: 9 of 800 rows"):
        run("original", data_folder=slurp, **QUICK)
    assert not (tmp_path / "run/save").exists()
    assert not any(tmp_path.glob("cache/features/*/*"))


def test_prepared_manifests_are_excused_only_the_rows_that_prepare_named(slurp, run, tmp_path):
    (slurp / "slurp_real/test0.wav").unlink()
    prepare_split("original", slurp, tmp_path / "out")
    results = run("original", manifests=tmp_path / "out", **QUICK)
    assert outcomes(results) == {"test0.wav": "counted as wrong"}
    (slurp / "slurp_real/test1.wav").unlink()
    with pytest.raises(SystemExit, match=r"Mend these first:\n[^\n]*test1\.wav[^\n]*$"):
        run("original", "again", manifests=tmp_path / "out", **QUICK)


def hits_and_rows(folder):
    return pd.read_csv(folder / "speaker_accuracy.csv")[["correct", "n"]].sum().tolist()


def test_a_grid_on_fsc_goes_on_past_unusable_rows(run, tmp_path):
    root = tmp_path / "fsc"
    (root / "data").mkdir(parents=True)
    for number, (subset, size) in enumerate({"train": 500, "valid": 4, "test": 10}.items()):
        lines = ["path,speakerId,transcription,action,object,location"]
        for row in range(size):
            record(root / f"{subset}/{row}.wav", [number, row])
            lines.append(f"{subset}/{row}.wav,{subset},hello,{'ab'[row % 2]},lamp,none")
        lines += ["train/4.wav,train,hello,a,lamp,none"] * (subset == "train")
        (root / f"data/{subset}_data.csv").write_text("\n".join(lines))
    (root / "train/0.wav").write_bytes(b"")
    spoil_samples(root / "train/1.wav")
    (root / "test/0.wav").unlink()
    spoil_samples(root / "test/2.wav")
    grid = {"corpus": "fsc", "speakers": 1, "shots": 1, "repeats": 1}
    results = run(tmp_path / "first.yaml", data_folder=root, **grid)
    expected = dict.fromkeys(["train/0.wav", "train/1.wav", "train/4.wav#2"], "left out")
    expected |= dict.fromkeys(["test/0.wav", "test/2.wav"], "counted as wrong")
    assert outcomes(results) == expected
    assert all(name in (tmp_path / "run/log.txt").read_text() for name in expected)
    assert hits_and_rows(tmp_path / "run") == [3, 10]
    assert len(read_fsc(root)) == 512

    (tmp_path / "run/save/draws.json").write_bytes(bytes(100))
    assert run(tmp_path / "first.yaml", data_folder=root, **grid) == results


def test_a_grid_on_grabo_goes_on_past_a_lost_frame_or_recording(run, tmp_path):
    speakers = tmp_path / "grabo/speakers"
    for speaker in (2, 3):
        for command, action in enumerate(["approach", "lift"]):
            frames = speakers / f"pp{speaker}/framedir/recording{command}"
            frames.mkdir(parents=True)
            for take in range(75):
                voice = speakers / f"pp{speaker}/spchdatadir/recording{command}/{take}.wav"
                record(voice, [speaker, command, take])
                (frames / f"{take}.xml").write_text(f"<f><thisframe>{action}</thisframe></f>")
    (speakers / "pp2/framedir/recording1/0.xml").unlink()
    (speakers / "pp3/framedir/recording0/0.xml").write_text("<f>")
    (speakers / "pp3/spchdatadir/recording0/1.wav").unlink()
    grid = {"corpus": "grabo", "intents": 2, "speakers": 1, "shots": 1, "repeats": 1}
    assert outcomes(run(tmp_path / "first.yaml", data_folder=tmp_path / "grabo", **grid)) == {
        "pp2/spchdatadir/recording1/0.wav": "left out",
        "pp3/spchdatadir/recording0/0.wav": "counted as wrong",
        "pp3/spchdatadir/recording0/1.wav": "counted as wrong",
    }
    assert hits_and_rows(tmp_path / "run") == [73, 150]
