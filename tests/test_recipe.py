"""The SLURP recipe from end to end, with tiny random encoders on the quickstart corpus."""

import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from safetensors.torch import load_file

from slurpfood.audio import load_audio
from slurpfood.config.launch import launch
from slurpfood.models.intent import IntentModel
from slurpfood.paths import ENCODERS, HPARAMS, RECIPES, ROOT, shipped
from slurpfood.runs.folder import claim
from slurpfood.runs.identity import Fingerprint
from slurpfood.training.brain import ResumableBrain
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.prepare import build_split, prepare_split
from slurpfood_prep.tables import read_table

CORPUS = shipped("corpora/quickstart")
EXPERIMENTS = [
    path.stem for path in sorted(HPARAMS.glob("*.yaml")) if "slurp_ood" in path.read_text()
]


@pytest.fixture(scope="module")
def common(tiny_source, tmp_path_factory):
    return {
        "encoder": "wavlm",
        "encoder_source": tiny_source("wavlm", layerdrop=0.5),
        "cache_folder": tmp_path_factory.mktemp("cache"),
        "device": "cpu",
        "precision": "fp32",
        "number_of_epochs": 2,
    }


@pytest.fixture
def manifests(tmp_path):
    """Three training batches, and seven test rows."""
    folder = tmp_path / "manifests"
    prepare_split("original", CORPUS, folder)
    (folder / "split.json").unlink()
    for name, size in {"train": 24, "dev": 5, "test": 7}.items():
        table = read_manifest(folder / f"{name}.csv")
        table = table[table["scenario"].isin(sorted(set(table["scenario"]))[:2])]
        write_manifest(table.sample(size, random_state=0), folder / f"{name}.csv")
    return folder


@pytest.fixture
def arguments(common, manifests, tmp_path):
    def make(name="run", **changes):
        settings = common | {"manifests": manifests, "output_folder": tmp_path / name} | changes
        return ["original", *(f"--{key}={value}" for key, value in settings.items())]

    return make


@pytest.fixture
def train(arguments, tmp_path):
    def run(name="run", **changes):
        launch(arguments(name, **changes))
        return tmp_path / name

    return run


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


def last_weights(folder):
    weights = torch.load(max((folder / "save").glob("epoch-*.pt")))["weights"]
    return torch.cat([tensor.flatten() for tensor in weights.values()])


def interrupt_after(monkeypatch, steps, interruption):
    original = ResumableBrain.optimizers_step

    def step(brain):
        original(brain)
        if brain.optimizer_step == steps:
            monkeypatch.undo()
            interruption()

    monkeypatch.setattr(ResumableBrain, "optimizers_step", step)


def crash():
    raise MemoryError


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if "coffee" not in name])
def test_every_slurp_experiment_trains_and_scores(name, common, tmp_path):
    settings = common | {"data_folder": CORPUS, "lists": "generated", "output_folder": tmp_path}
    settings |= {"frozen_layers": "all", "number_of_epochs": 1, "max_pairs": 200}
    launch([name, *(f"--{key}={value}" for key, value in settings.items())])
    tests = results_of(tmp_path)["tests"]
    assert list(tests) == (["test_headset", "test_other"] if "mic" in name else ["test"])
    for test, scores in tests.items():
        predictions = pd.read_csv(tmp_path / f"predictions_{test}.csv")
        assert list(predictions["ID"]) == list(
            read_manifest(tmp_path / f"manifests/{test}.csv")["ID"]
        )
        assert scores["accuracy"] == (predictions["label"] == predictions["prediction"]).mean()


@pytest.fixture
def encoder_settings(request, tiny_source, tiny_ctc, tiny_meaning):
    """The named encoder, on tiny random models."""
    name = request.param
    if name == "fused":
        whisper = {"whisper_source": tiny_source("whisper"), "whisper_layer": 2}
        return {"encoder": name, "layer": 2, **whisper}
    if name == "small":
        return {"encoder": name, "encoder_source": tiny_source("whisper"), "layer": 3}
    if name == "transformers":
        return {"encoder": name, "encoder_source": tiny_source("wav2vec2-conformer")}
    own = {"meaning": tiny_meaning, "phones": {"encoder": name, "encoder_source": tiny_ctc}}
    own["ngrams"] = {"encoder": name, "encoder_source": tiny_meaning["encoder_source"]}
    return own.get(name) or {"encoder": name, "encoder_source": tiny_source(name)}


@pytest.mark.parametrize(
    "encoder_settings", sorted(path.stem for path in ENCODERS.glob("*.yaml")), indirect=True
)
def test_every_encoder_trains_with_silent_clips_and_no_symlinks(
    train, manifests, encoder_settings, monkeypatch
):
    rows = read_manifest(manifests / "train.csv")
    for row, samples in enumerate([400, 16_000]):
        rows.loc[row, "wav"] = str(manifests / f"{samples}.wav")
        soundfile.write(rows.loc[row, "wav"], np.zeros(samples), 16_000)
    write_manifest(rows, manifests / "train.csv")
    monkeypatch.delattr(os, "symlink")
    first, second = results_of(train(**encoder_settings))["history"]
    assert np.isfinite([first["train_loss"], second["train_loss"]]).all()
    assert first["dev_loss"] != second["dev_loss"]


def test_awkward_labels_reach_the_model_and_the_predictions_unchanged(train, manifests):
    labels = ["007", "7", "NA", "tʃʰa˥", "खोलो"]
    for path in manifests.glob("*.csv"):
        rows = read_manifest(path)
        write_manifest(rows.assign(scenario=np.resize(labels, len(rows))), path)
    folder = train()
    assert IntentModel.load(folder / "model").labels == labels
    assert list(read_table(folder / "predictions_test.csv")["label"][:5]) == labels


ROBUST = {"robust": True, "pooling": "attentive", "target": "scenario+action", "least_steps": 0}


@pytest.mark.parametrize(
    "changes", [{}, {"frozen_layers": "all"}, {"target": "scenario+action"}, ROBUST]
)
def test_the_saved_model_gives_the_runs_answers(train, manifests, changes):
    folder = train(**{"pooling": "segmented", "segment_frames": 20} | changes)
    model = IntentModel.load(folder / "model")
    predictions = pd.read_csv(folder / "predictions_test.csv")
    clips = [load_audio(path) for path in read_manifest(manifests / "test.csv")["wav"]]
    confidence, answer = model.log_probabilities(clips).exp().max(1)
    assert [model.labels[index] for index in answer] == list(predictions["prediction"])
    assert confidence.tolist() == pytest.approx(list(predictions["confidence"]), abs=1e-4)
    judged = model.outputs(clips)[0]
    assert judged.vectors.shape[1] == model.backbone.width * (1 if model.backbone.is_frozen else 2)
    assert model.rejection.accepts(judged).tolist() == list(predictions["accepted"])


def test_the_best_dev_epoch_is_the_one_scored_and_its_loss_is_the_plain_mean(train, manifests):
    folder = train(loss="topk", lr=0.05, number_of_epochs=6)
    results = results_of(folder)
    best = results["history"][results["best_epoch"] - 1]
    assert best["dev_accuracy"] == max(epoch["dev_accuracy"] for epoch in results["history"])
    model, dev = IntentModel.load(folder / "model"), read_manifest(manifests / "dev.csv")
    scores = model.log_probabilities([load_audio(path) for path in dev["wav"]])
    right = torch.tensor([model.labels.index(label) for label in dev["scenario"]])
    assert torch.nn.functional.nll_loss(scores, right) == pytest.approx(best["dev_loss"], abs=1e-4)


def test_the_same_seed_repeats_a_run_and_each_option_changes_it(train):
    weights = last_weights(train())
    assert torch.equal(last_weights(train("again")), weights)
    for key, value in {"seed": 1, "loss": "topk", "lr_schedule": "triangle"}.items():
        assert not torch.equal(last_weights(train(key, **{key: value})), weights)


@pytest.mark.parametrize("steps", [1, 3, 5, 6])
def test_sigterm_saves_and_the_run_goes_on_to_the_same_weights(train, monkeypatch, steps):
    unbroken = train("unbroken")
    interrupt_after(monkeypatch, steps, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        train()
    assert torch.load(max(unbroken.with_name("run").glob("save/*.pt")))["optimizer_step"] == steps
    resumed = train()
    assert torch.equal(last_weights(resumed), last_weights(unbroken))
    losses = [[e["train_loss"] for e in results_of(f)["history"]] for f in (resumed, unbroken)]
    assert losses[0] == pytest.approx(losses[1])


def test_a_damaged_checkpoint_gives_way_to_the_one_before(train, monkeypatch, tmp_path, caplog):
    interrupt_after(monkeypatch, 6, crash)
    with pytest.raises(MemoryError):
        train(ckpt_interval_steps=1)
    newest = max(tmp_path.glob("run/save/*.pt"))
    newest.write_bytes(newest.read_bytes()[:5000])
    assert torch.equal(last_weights(train()), last_weights(train("unbroken")))
    assert f"{newest} is damaged" in caplog.text


def zero_a_block(path):
    whole = path.read_bytes()
    middle = len(whole) // 4
    path.write_bytes(whole[:middle] + bytes(512) + whole[middle + 512 :])


def files_in(folder):
    kept = [folder / "results.json", *folder.glob("predictions*"), *folder.glob("model/**/*")]
    return {path: path.read_bytes() for path in kept if path.is_file()}


def test_a_checkpoint_with_a_block_of_zeros_is_noticed(train, monkeypatch, tmp_path, caplog):
    interrupt_after(monkeypatch, 6, crash)
    with pytest.raises(MemoryError):
        train(ckpt_interval_steps=1)
    zero_a_block(newest := max(tmp_path.glob("run/save/*.pt")))
    assert torch.equal(last_weights(train()), last_weights(train("unbroken")))
    assert f"{newest} is damaged" in caplog.text


@pytest.mark.parametrize("has_results", [True, False])
def test_scoring_alone_never_puts_an_earlier_model_in_place_of_a_later(train, has_results):
    first = max(train(number_of_epochs=1).glob("save/*.pt"))
    earlier, folder = first.read_bytes(), train()
    zero_a_block(max(folder.glob("save/*.pt")))
    first.write_bytes(earlier)
    if not has_results:
        (folder / "results.json").unlink()
    before = files_in(folder)
    with pytest.raises(SystemExit, match="damaged or gone"):
        train(test_only=True, number_of_epochs=3)
    assert files_in(folder) == before


@pytest.mark.parametrize("lost", [["model"], ["model", "save"], ["model/backbone_0"]])
def test_a_lost_model_is_made_again(train, lost):
    folder = train()
    weights = (folder / "model/backbone_0/weights.safetensors").read_bytes()
    for name in lost:
        shutil.rmtree(folder / name)
    assert (train() / "model/backbone_0/weights.safetensors").read_bytes() == weights


def test_results_stay_until_they_can_be_replaced(train, monkeypatch):
    folder = train(number_of_epochs=1)
    before, checkpoints = files_in(folder), list(folder.glob("save/*"))
    (folder / "model").rename(folder / "moved")
    (folder / "model").write_text("a stray file")
    with pytest.raises(SystemExit, match="model"):
        train()
    assert list(folder.glob("save/*")) == checkpoints
    (folder / "model").unlink()
    (folder / "moved").rename(folder / "model")
    monkeypatch.setattr(IntentModel, "save", lambda *_: crash())
    with pytest.raises(MemoryError):
        train()
    assert files_in(folder) == before


def test_more_epochs_delete_no_file_of_the_users(train):
    folder = train(number_of_epochs=1)
    copy = shutil.copy(max(folder.glob("save/*.pt")), folder / "save/epoch-0001-best.pt")
    (folder / "predictions_test.csv").write_text("with my notes")
    train()
    assert copy.exists()
    assert (folder / "kept_1/predictions_test.csv").read_text() == "with my notes"


def test_a_run_that_cannot_go_on_keeps_one_copy_of_its_weights(train):
    folder = train(lr_schedule="triangle")
    (checkpoint,) = folder.glob("save/*")
    weights = folder / "model/backbone_0/weights.safetensors"
    assert checkpoint.stat().st_size < 1.5 * weights.stat().st_size


def test_more_epochs_without_a_checkpoint_give_the_same_weights_and_fewer_are_refused(train):
    shutil.rmtree(train(number_of_epochs=1) / "save")
    folder = train()
    assert torch.equal(last_weights(folder), last_weights(train("unbroken")))
    shutil.rmtree(folder / "save")
    with pytest.raises(SystemExit, match="more than 1 epochs"):
        train(number_of_epochs=1)


def test_a_disk_without_room_is_refused_before_any_work(train, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SystemExit, match="GB for the cache, checkpoints and models"):
        train(cache_folder=tmp_path / "cache")
    assert not any(tmp_path.glob("cache/features/*/*"))


def test_an_edited_copy_of_the_recipe_is_another_run(train, arguments, tmp_path, monkeypatch):
    folder, copy = train(), tmp_path / "my_train.py"
    before, recipe = files_in(folder), (RECIPES / "slurp_ood/train.py").read_text()
    monkeypatch.setattr(sys, "argv", [str(copy), *arguments()])
    copy.write_text(f"# Mine\n{recipe}")
    runpy.run_path(str(copy), run_name="__main__")
    copy.write_text(recipe.replace("return loss", "return -loss"))
    with pytest.raises(SystemExit, match="the code has changed"):
        runpy.run_path(str(copy), run_name="__main__")
    assert files_in(folder) == before


def test_a_run_that_did_not_record_its_code_is_left_as_it_is(train, tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "results.json").write_text("{}")
    (folder / "run.json").write_text('{"format": 1, "fingerprint": {"lr": 5e-05}}')
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(SystemExit, match="an earlier slurpfood"):
        train()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_full_disk_loses_no_earlier_checkpoint(train, monkeypatch):
    folder = train(number_of_epochs=1)
    before = {path: path.read_bytes() for path in (folder / "save").iterdir()}

    def fill_the_disk(state, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(SystemExit, match="No space left"):
        train()
    assert {path: path.read_bytes() for path in (folder / "save").iterdir()} == before


def test_a_finished_run_is_not_redone_but_can_be_given_more_epochs(train):
    folder = train(number_of_epochs=1)
    written = (folder / "results.json").stat().st_mtime_ns
    assert (train(number_of_epochs=1) / "results.json").stat().st_mtime_ns == written
    assert torch.equal(last_weights(train()), last_weights(train("unbroken")))
    with pytest.raises(SystemExit, match="more than 1 epochs"):
        train(number_of_epochs=1)


def test_a_folder_with_other_settings_or_data_is_refused(train, manifests):
    before = (train() / "hyperparams.yaml").read_text()
    with pytest.raises(SystemExit, match=r"lr was 5e-05, and is now 0\.5"):
        train(lr=0.5)
    write_manifest(read_manifest(manifests / "dev.csv")[1:], manifests / "dev.csv")
    with pytest.raises(SystemExit, match=r"dev\.csv and its audio was"):
        train()
    assert (manifests.with_name("run") / "hyperparams.yaml").read_text() == before


def test_a_folder_that_is_in_use_or_holds_other_work_is_refused(train, tmp_path):
    with claim(tmp_path / "run", Fingerprint()), pytest.raises(SystemExit, match="in use"):
        train()
    (tmp_path / "theirs/model").mkdir(parents=True)
    with pytest.raises(SystemExit, match="no run of slurpfood made"):
        train("theirs")
    with pytest.raises(SystemExit, match=r"manifests/train\.csv"):  # it would write over them
        train(".")


def test_untrained_weights_are_never_scored(train):
    with pytest.raises(SystemExit, match="no trained epoch"):
        train(test_only=True)


def test_an_epochs_last_batches_count_however_gradients_accumulate(train):
    checkpoint = max(train(grad_accumulation_factor=4).glob("save/*.pt"))
    assert torch.load(checkpoint)["optimizer_step"] == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frozen_layers": "ALL"}, "half, all or from 0 to 3"),
        ({"target": "duration"}, "one of: scenario, action, intent"),
        ({"target": "action+action"}, "twice"),
        ({"device": 0}, "like cpu, cuda"),
        ({"jit": "true"}, "not supported"),
        ({"grad_accumulation_factor": 0}, "1 or more"),
        ({"encoder_source": "./absent"}, "no such folder"),
        ({"encoder_source": HPARAMS}, "not a pretrained model's folder"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_written(train, tmp_path, changes, message):
    with pytest.raises(SystemExit, match=message):
        train(**changes)
    assert not (tmp_path / "run").exists()


def test_a_diverging_run_stops_with_advice(train):
    with pytest.raises(SystemExit, match="finite"):
        train(lr=1e30)


def test_bad_audio_and_unknown_labels_are_named_together_before_training(train, manifests):
    dev = read_manifest(manifests / "dev.csv")
    (manifests / "notes.wav").write_text("not audio")
    soundfile.write(manifests / "10ms.wav", np.ones(160), 16_000)
    soundfile.write(manifests / "nan.wav", np.full(8000, np.nan), 16_000, "FLOAT")
    dev.loc[:3, "wav"] = ["absent.wav", "notes.wav", "10ms.wav", "nan.wav"]
    dev.loc[2, "scenario"] = "007"
    write_manifest(dev, manifests / "dev.csv")
    with pytest.raises(SystemExit, match=r"(?s)'007' is not.*absent.*notes.*10ms.*nan\.wav"):
        train()
    assert not manifests.with_name("run").exists()


def test_a_test_recording_that_training_has_too_is_refused(train, manifests):
    rows = [read_manifest(manifests / f"{name}.csv") for name in ("train", "test")]
    write_manifest(pd.concat([rows[0], rows[1][:2]]), manifests / "train.csv")
    with pytest.raises(SystemExit, match=r"test\.csv: 2 recordings are in train\.csv too"):
        train()


@pytest.mark.parametrize(
    ("first", "second"), [("train", "test"), ("dev", "test"), ("train", "dev")]
)
def test_a_copy_of_a_recording_in_another_subset_is_refused(train, manifests, first, second):
    known, rows = (read_manifest(manifests / f"{name}.csv") for name in (first, second))
    rows.loc[0, "wav"] = str(shutil.copy(known["wav"][0], manifests / "copy.opus"))
    write_manifest(rows, manifests / f"{second}.csv")
    with pytest.raises(SystemExit, match=rf"{second}\.csv: 1 recordings are in {first}\.csv too"):
        train()


def torchrun(arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--local_addr=127.0.0.1"]
    meeting = ["--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0"]
    command = [sys.executable, *launcher, *meeting, ROOT / "train.py", *arguments]
    return subprocess.Popen(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})


def test_two_processes_learn_what_one_does_from_the_whole_batch(train, arguments, tiny_source):
    no_dropout = {"hidden_dropout": 0, "attention_dropout": 0, "activation_dropout": 0}
    changes = {"encoder_source": tiny_source("wavlm", layerdrop=0, **no_dropout), "loss": "topk"}
    alone = train("alone", lr=1e-3, batch_size=10, **changes)
    assert torchrun(arguments("shared", lr=1e-3, batch_size=5, **changes)).wait(300) == 0
    shared = alone.with_name("shared")
    expected, found = (pd.read_csv(folder / "predictions_test.csv") for folder in (alone, shared))
    assert len(found) == 7
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    heads = [load_file(folder / "model/weights.safetensors") for folder in (alone, shared)]
    for own in heads:
        del own["rejection.axes"]  # eigenvectors, whose signs are arbitrary
    torch.testing.assert_close(*heads, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("encoder_settings", ["meaning"], indirect=True)
def test_two_processes_share_out_a_frozen_encoders_work(train, arguments, encoder_settings):
    changes = encoder_settings | {"from_transcripts": "false", "name_prior": 0}
    assert torchrun(arguments("shared", batch_size=4, **changes)).wait(300) == 0
    alone = train("alone", batch_size=8, **changes)
    expected, found = (
        alone.with_name(name) / "predictions_test.csv" for name in ("alone", "shared")
    )
    pd.testing.assert_frame_equal(pd.read_csv(found), pd.read_csv(expected), atol=1e-3)


def test_two_processes_set_the_same_unusable_rows_aside(common, tmp_path):
    corpus = shutil.copytree(CORPUS, tmp_path / "corpus")
    split, _ = build_split("original", corpus)
    spoilt = pd.concat([split["train"][:1], split["test"][:2]])
    for path in spoilt["wav"]:  # which only the process that decodes it can tell
        soundfile.write(path, np.full(8000, np.nan), 16_000, "FLOAT", format="WAV")
    settings = common | {"data_folder": corpus, "output_folder": tmp_path / "run", "debug": "true"}
    job = torchrun(["original", *(f"--{key}={value}" for key, value in settings.items())])
    assert job.wait(300) == 0
    results = results_of(tmp_path / "run/debug")
    assert {row["ID"] for row in results["unusable"]} == set(spoilt["ID"])
    assert results["tests"]["test"]["n"] == 50


def test_two_processes_drop_layers_save_every_step_and_stop_together(arguments, tmp_path):
    job = torchrun(arguments(ckpt_interval_steps=1, number_of_epochs=10_000))
    deadline = time.monotonic() + 300
    while not any(tmp_path.glob("run/save/epoch-00[1-9]*")) and job.poll() is None:
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
    job.terminate()
    job.wait(60)
    log = (tmp_path / "run/log.txt").read_text()
    assert "Epoch 9:" in log
    assert "Saved and stopped" in log
