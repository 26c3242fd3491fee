"""A run on stretches of one long file is the run on those stretches saved as files."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from slurpfood.audio import SAMPLE_RATE, decode
from slurpfood.cli import app
from slurpfood.config.launch import launch
from slurpfood.paths import shipped
from slurpfood.report.audio_clips import AudioClips
from slurpfood_prep.manifest import read_manifest
from slurpfood_prep.tables import read_table

FOLDER = os.fsdecode("données".encode("cp1252")) if sys.platform == "linux" else "données"


@pytest.fixture(scope="module")
def runs(tmp_path_factory, tiny_source):
    root, source = tmp_path_factory.mktemp("stretches"), tiny_source("wavlm")
    clips = list(map(decode, sorted(Path(shipped("corpora/quickstart")).rglob("*.opus"))[:12]))
    session = np.concatenate([np.zeros(60 * SAMPLE_RATE, np.float32), *clips])
    bounds = (60 * SAMPLE_RATE + np.cumsum([0, *map(len, clips)])).tolist()
    for kind in ("files", "stretches"):
        folder = root / FOLDER / kind
        folder.mkdir(parents=True)
        entries = []
        for number, clip in enumerate(clips):
            if kind == "files":
                wav, samples = {"file": f"{{data_root}}/{number}.wav"}, clip
            else:
                start, stop = bounds[number : number + 2]
                wav, samples = {"file": "{data_root}/0.wav", "start": start, "stop": stop}, session
            with (folder / Path(wav["file"]).name).open("wb") as file:
                soundfile.write(file, samples, SAMPLE_RATE, "FLOAT", format="WAV")
            entries.append((str(number), {"wav": wav, "scenario": "ab"[number % 2]}))
        for place, name in enumerate(["train", "valid", "test"]):
            (folder / f"{name}.json").write_text(json.dumps(dict(entries[4 * place :][:4])))
        settings = {"encoder": "wavlm", "encoder_source": source, "number_of_epochs": 1}
        settings |= {"manifests": folder, "output_folder": root / kind, "cache_folder": root}
        launch(["original", "--device=cpu", *(f"--{k}={v}" for k, v in settings.items())])
    return root / "files", root / "stretches"


def test_the_predictions_are_the_same(runs):
    files, stretches = (read_table(run / "predictions_test.csv") for run in runs)
    assert files["confidence"].nunique() > 1
    assert stretches.equals(files)


def test_a_report_plays_the_same_sound(runs):
    files, stretches = (read_manifest(run / "manifests" / "test.csv")["wav"] for run in runs)
    audio = AudioClips()
    assert [audio.number((files[1],)), audio.number((stretches[1],))] == [0, 1]
    assert audio.clips[0] == audio.clips[1]


def test_the_explanations_are_the_same(runs):
    for run in runs:
        words = ["explain", str(run), "--method=occlusion", "--clips=1", "--device=cpu"]
        CliRunner().invoke(app, words, catch_exceptions=False)
    files, stretches = (read_table(run / "explanation_occlusion.csv") for run in runs)
    assert stretches.equals(files)
