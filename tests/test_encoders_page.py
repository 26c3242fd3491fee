"""Each example in docs/encoders.md trains, resumes, answers and is explained, on tiny models."""

import os
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file
from typer.testing import CliRunner

from slurpfood.audio import load_audio
from slurpfood.cli import app
from slurpfood.config.launch import launch
from slurpfood.models.intent import IntentModel
from slurpfood.paths import ROOT, shipped
from slurpfood.training.brain import ResumableBrain
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.prepare import prepare_split

PAGE = (ROOT / "docs/encoders.md").read_text()
FILES = re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL)
COMMANDS = re.findall(r"^python train\.py (.*)", PAGE, re.MULTILINE)


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests")
    prepare_split("original", shipped("corpora/quickstart"), folder)
    (folder / "split.json").unlink()
    for name, size in {"train": 8, "dev": 2, "test": 3}.items():
        table = read_manifest(folder / f"{name}.csv")
        scenarios = table.groupby("scenario").head(size // 2 + 1)
        two = scenarios[scenarios["scenario"].isin(sorted(set(table["scenario"]))[:2])]
        write_manifest(two.head(size), folder / f"{name}.csv")
    return folder


@pytest.fixture
def arguments(manifests, tiny_source, tmp_path, monkeypatch):
    """A command as the page has it, but on a tiny model and a few clips."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES:
        (tmp_path / name).write_text(text)

    def make(command, output):
        experiment, *options = shlex.split(command.replace("hparams/", f"{ROOT}/hparams/"))
        settings = dict(option.split("=") for option in options)
        if "w2v-bert" in command:
            settings["--encoder_source"] = source = tiny_source("wav2vec2-bert")
            transformers.SeamlessM4TFeatureExtractor().save_pretrained(source)
        elif not re.search("crdnn|mel_gru", command):
            settings["--encoder_source"] = tiny_source(
                "whisper" if "whisper" in command else "wavlm"
            )
        if "ecapa" in command:
            settings["--width"] = 32
        settings["--output_folder"] = output
        small = "--precision=fp32 --batch_size=4 --number_of_epochs=2 --device=cpu"
        folders = [f"--manifests={manifests}", f"--cache_folder={tmp_path / 'cache'}"]
        return [experiment, *(f"{k}={v}" for k, v in settings.items()), *small.split(), *folders]

    return make


def check_answers(run, manifests):
    """The saved model says what the run did."""
    model, said = IntentModel.load(run / "model"), pd.read_csv(run / "predictions_test.csv")
    clips = [load_audio(path) for path in read_manifest(manifests / "test.csv")["wav"]]
    best = model.log_probabilities(clips).exp().max(1)
    assert best.values.tolist() == pytest.approx(said["confidence"].tolist(), abs=1e-3)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_example_trains_resumes_answers_and_is_explained(
    command, arguments, manifests, tiny_ctc, tmp_path, monkeypatch
):
    launch(arguments(command, "whole"))
    step = ResumableBrain.optimizers_step

    def crash_in_the_second_epoch(brain):
        if brain.optimizer_step == 3:
            raise MemoryError
        step(brain)

    stopped = [*arguments(command, "resumed"), "--ckpt_interval_steps=1"]
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(ResumableBrain, "optimizers_step", crash_in_the_second_epoch)
        launch(stopped)
    launch(stopped)
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    weights = [load_file(run / "model/backbone_0/weights.safetensors") for run in (whole, resumed)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    check_answers(whole, manifests)

    options = [f"--aligner_source={tiny_ctc}", f"--cache_folder={tmp_path / 'cache'}"]
    words = ["explain", str(whole), "--clips=1", "--most_steps=8", "--device=cpu", *options]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    (table,) = map(pd.read_csv, whole.glob("explanation_*.csv"))
    assert table["score"].abs().sum() > 0


def test_the_pages_own_backbone_passes_its_check(arguments, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (script,) = re.findall(r'^python -c "(.*)"', PAGE, re.MULTILINE)
    exec(script)


def test_two_processes_train_batch_norms_a_layer_sum_and_adapters(
    arguments, manifests, tiny_source, tmp_path
):
    encoder = tmp_path / "wavlm_ecapa.yaml"
    encoder.write_text(
        encoder.read_text().replace("!ref <frozen_layers>", "1\n        adapter: lora")
    )
    command = arguments("hparams/oov.yaml --encoder=wavlm_ecapa.yaml", "shared")
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--local_addr=127.0.0.1"]
    meeting = ["--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0"]
    words = [sys.executable, *launcher, *meeting, ROOT / "train.py", *command]
    subprocess.run(words, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=600)
    check_answers(tmp_path / "shared", manifests)
    weights = load_file(tmp_path / "shared/model/backbone_0/weights.safetensors")
    assert all(w.any() for name, w in weights.items() if re.search("adapter_up|logits", name))
