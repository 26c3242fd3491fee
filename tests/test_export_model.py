import json
import re
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import soundfile
import torch
from torch import nn
from typer.testing import CliRunner

from slurpfood.audio import SAMPLE_RATE, decode, load_audio
from slurpfood.cli import app
from slurpfood.encoders.onnx import weights
from slurpfood.encoders.small import SmallBackbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood.enrolment.recordings import enrol
from slurpfood.export import model as exporter
from slurpfood.export.code import REQUIREMENTS
from slurpfood.export.model import export_model
from slurpfood.inference import Recogniser
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood.models.folder import check_replaceable
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import AttentivePooling, MeanPooling, SegmentedPooling
from slurpfood.models.rejection import Gaussians, Rejection
from slurpfood.paths import ROOT, sample_speech
from slurpfood_prep.errors import InputError
from slurpfood_prep.recordings import read_folder

STORED = ROOT / "tests" / "stored"
FILES = sample_speech(8)
TWO_HEADS = Labels("a+b", {f"{a}_{b}": [a, b] for a in "xyz" for b in "ü1"})
# Runs a folder as `python FOLDER` does, where nothing large can be imported.
BARE = """
import runpy, sys
lacking = "slurpfood torch transformers av onnx scipy pandas numba safetensors tqdm"
sys.modules.update(dict.fromkeys(lacking.split()))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def bare(folder, *arguments):
    command = [sys.executable, "-I", "-c", BARE, folder, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def ours(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def export(monkeypatch, tmp_path):
    """Without the slow parts of its check."""
    monkeypatch.setattr(exporter, "_seconds_to_answer", lambda *_: 0.0)
    return lambda model, **options: export_model(
        model, tmp_path / "export", recordings=FILES[:3], **options
    )


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    """Each command is the start of one sentence, which each speaker says at her own speed."""
    folder = tmp_path_factory.mktemp("enrolled")
    for speaker, rate in enumerate([14_500, 16_000, 17_500]):
        for command, file in zip(["खोलो", "007", "stop"], FILES, strict=False):
            take = folder / "takes" / f"s{speaker}" / command / "1.wav"
            take.parent.mkdir(parents=True)
            soundfile.write(take, load_audio(file)[:SAMPLE_RATE], rate)
    large, one_layer = (
        WhisperBackbone.from_source("openai/whisper-tiny", n, "all") for n in (2, 1)
    )
    small = SmallBackbone(one_layer, [1])
    classifiers = [
        TemplateClassifier(b, folder / "cache", {"device": "cpu"}) for b in (large, small)
    ]
    enrol(read_folder(folder / "takes"), *classifiers)[0].save(folder / "model", "A card")
    return folder / "model"


def save_trained(backbone, pooling, folder):
    """With a threshold that half of FILES pass."""
    torch.manual_seed(0)
    model = IntentModel(backbone, pooling, TWO_HEADS).eval()
    judged, _ = model.outputs(list(map(load_audio, FILES)))
    gaussians = Gaussians.fit(judged.vectors.clone(), torch.arange(len(FILES)) % 2)
    thresholds = np.geomspace(1e-3, 1e3, 2000)
    model.rejection = next(
        rejection
        for rejection in (Rejection(gaussians, 1.001 * float(limit)) for limit in thresholds)
        if rejection.accepts(judged).sum() >= len(FILES) / 2
    )
    model.save(folder, "A card")
    return folder


def test_a_full_export_prints_what_we_print_with_nothing_large_installed(enrolled, tmp_path):
    printed = ours("export-model", enrolled, tmp_path / "out", "--full", "--recordings", FILES[0])
    assert re.search(r"1 of 1 .*\nSize: .* MB.*\nSpeed.* ms", printed.stdout)
    takes, session = enrolled.with_name("takes"), tmp_path / "session.flac"
    pieces = [np.pad(decode(take), SAMPLE_RATE) for take in sorted(takes.glob("s1/*/*"))]
    soundfile.write(session, np.concatenate(pieces), SAMPLE_RATE)
    for command, *arguments in [
        ("predict", takes / "s0", FILES[-1], tmp_path / "absent.wav"),
        ("listen", session, "--sensitivity=0.9"),
    ]:
        expected, result = (
            ours(command, enrolled, *arguments),
            bare(tmp_path / "out", command, *arguments),
        )
        assert (result.stdout, result.returncode) == (expected.stdout, expected.exit_code)
        assert '"intent": "खोलो"' in result.stdout


def test_the_small_export_knows_the_commands_and_reads_mp3_without_ffmpeg(
    enrolled, export, tmp_path
):
    assert "small encoder" in export(enrolled)
    assert not list((tmp_path / "export").glob("large.*"))
    takes = sorted(enrolled.with_name("takes").glob("s1/*/*"))
    soundfile.write(tmp_path / "take.mp3", decode(takes[0]), SAMPLE_RATE)
    result = bare(
        tmp_path / "export", "predict", *takes, tmp_path / "take.mp3", STORED.with_name("voice.amr")
    )
    *known, mp3, amr = map(json.loads, result.stdout.splitlines())
    assert [line["intent"] for line in known] == [take.parent.name for take in takes]
    assert (mp3["intent"] or mp3["best_guess"]) == takes[0].parent.name
    assert "pip install av" in amr["error"]


@pytest.mark.parametrize(
    ("kind", "pooling"),
    [
        ("wavlm", MeanPooling()),
        ("wav2vec2", SegmentedPooling(17)),
        ("hubert", AttentivePooling(32, label_heads=2)),
        ("whisper", SegmentedPooling(120)),
    ],
)
def test_a_trained_model_keeps_its_answers_and_refusals(
    kind, pooling, tiny_model, export, tmp_path
):
    if kind == "whisper":
        backbone = WhisperBackbone.from_model(tiny_model(kind).encoder)
    else:
        backbone = Wav2Vec2Backbone.from_model(tiny_model(kind), True, frozen_layers=1)
    assert "in 8 bits" in export(save_trained(backbone, pooling, tmp_path / "model"))
    clips = [*map(load_audio, FILES), np.zeros(8000, np.float32)]
    then, now = (Recogniser(tmp_path / name).recognise_clips(clips) for name in ("model", "export"))
    assert [(a.best_guess, a.reason) for a in now] == [(a.best_guess, a.reason) for a in then]
    assert [a.confidence for a in now[:-1]] == pytest.approx(
        [a.confidence for a in then[:-1]], 2e-3
    )
    assert {answer.reason for answer in now} == {None, "no_match", "no_speech"}


def test_an_encoder_that_8_bits_spoil_gets_16(tiny_model, export, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(weights.EightBits, "_large_product", lambda _, x, w: x @ (0 * w.T))
    backbone = WhisperBackbone.from_model(tiny_model("whisper").encoder)
    assert "in 16 bits" in export(save_trained(backbone, MeanPooling(), tmp_path / "model"))


@pytest.mark.parametrize("name", ["fused", "enrolled"])
def test_a_stored_model_without_small_templates_keeps_its_encoder(name, export, tmp_path):
    assert "enroll the recordings again" in export(STORED / "format_1" / name)
    then, now = (
        Recogniser(folder).recognise(STORED / "headset.ogg")
        for folder in (STORED / "format_1" / name, tmp_path / "export")
    )
    assert now == (then.intent, pytest.approx(then.confidence, abs=0.01))


class MaxPooling(nn.Module):
    def forward(self, frames, lengths):
        return frames.amax(1)


def test_anything_else_is_refused_by_name(tiny_model, export, tmp_path):
    backbone = WhisperBackbone.from_model(tiny_model("whisper").encoder)
    own = save_trained(backbone, MaxPooling(), tmp_path / "model")
    for model, name in {
        own: "MaxPooling",
        STORED / "format_1/meaning": "MeaningBackbone",
        STORED / "format_1/phones": "PhoneBackbone",
    }.items():
        with pytest.raises(InputError, match=f"cannot be exported: .*{name}"):
            export(model)
    assert not (tmp_path / "export").exists()


def test_only_an_earlier_export_is_replaced(enrolled, export, tmp_path):
    export(enrolled, full=True)
    folder = tmp_path / "export"
    (folder / "notes.txt").write_text("mine")
    (folder / "runtime/main.py").write_text("edited")
    export(enrolled)
    assert not (folder / "large.onnx").exists()
    assert (folder / "notes.txt").read_text() == "mine"
    assert (folder / "kept_1/runtime/main.py").read_text() == "edited"

    model = shutil.copytree(enrolled, tmp_path / "model")
    for target, cause in {model: "holds a model", tmp_path: "is not a model"}.items():
        with pytest.raises(InputError, match=cause):
            export_model(model, target)
    with pytest.raises(InputError, match="holds an export"):
        check_replaceable(folder)
    with pytest.raises(InputError, match="an export already"):
        export_model(folder, tmp_path / "again")


def test_a_damaged_graph_is_refused(enrolled, tmp_path):
    graph = shutil.copytree(enrolled, tmp_path / "model") / "small.onnx"
    graph.write_bytes(graph.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"small\.onnx does not match"):
        Recogniser(tmp_path / "model")


def test_an_enrolled_model_opens_without_torch(enrolled):
    script = (
        "import sys, slurpfood; slurpfood.Recogniser(sys.argv[1]); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, enrolled], text=True) == "False\n"


def test_an_export_requires_the_versions_that_we_do():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(REQUIREMENTS) <= set(project["dependencies"])


@pytest.mark.parametrize(("kind", "original"), [("enrolled", "fused"), ("trained", "whisper")])
def test_stored_graphs_answer_as_the_models_that_they_were_made_from(kind, original):
    then, now = (
        Recogniser(STORED / "format_1" / name).recognise(STORED / "distant.ogg")
        for name in (original, f"{kind}_onnx")
    )
    assert (now.best_guess, now.reason) == (then.best_guess, then.reason)
    assert now.confidence == pytest.approx(then.confidence, rel=0.02)


def test_a_long_session_is_compared_take_by_take(enrolled, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "_seconds_to_answer", lambda *_: 0.0)
    takes = sorted(enrolled.with_name("takes").glob("s1/*/*"))
    session = np.concatenate([np.pad(decode(take), 10 * SAMPLE_RATE) for take in takes])
    soundfile.write(tmp_path / "session.wav", session, SAMPLE_RATE)
    report = export_model(enrolled, tmp_path / "out", recordings=[str(tmp_path / "session.wav")])
    assert "3 of 3 of your recordings" in report
