import importlib
import json
import os
import shutil
import subprocess
import sys

import pytest
import soundfile
import torch
from typer.testing import CliRunner

from slurpfood.audio import decode, load_audio
from slurpfood.cli import app
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.encoders.whisper import WhisperBackbone
from slurpfood.inference import Recogniser
from slurpfood.models import folder as model_folder
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import MeanPooling
from slurpfood.paths import ROOT
from slurpfood_prep.errors import InputError, plain_exits

CLIPS = sorted((ROOT / "corpora/quickstart/slurp_real").iterdir())[:6]
LABELS = ["007", "NA", "खोलो"]

# Loads each model and answers, where opening a socket, linking or unpickling is an error.
SHUT_OFF = """
import json, sys
from slurpfood.inference import Recogniser

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "os.symlink", "pickle.find_class"):
        print("forbidden:", event, flush=True)
        raise RuntimeError(event)

sys.addaudithook(forbid)
folders, clips = json.loads(sys.argv[1])
print(json.dumps([list(map(Recogniser(folder).recognise, clips)) for folder in folders]))
"""
OWN_BACKBONE = """
from slurpfood.encoders.base import Backbone

class Blocks(Backbone):
    width = 400

    def front_end(self, clip):
        return clip.unfold(0, 400, 320)
"""


def save_trained(backbone, folder):
    torch.manual_seed(0)
    model = IntentModel(
        backbone, MeanPooling(), Labels("intent", {name: [name] for name in LABELS})
    )
    model.eval().save(folder, "A model card")
    return model


def answers_of(model):
    best = model.log_probabilities([load_audio(clip) for clip in CLIPS]).exp().max(1)
    return [
        [LABELS[index], pytest.approx(float(confidence), abs=1e-5)]
        for confidence, index in zip(*best, strict=True)
    ]


@pytest.fixture(scope="module")
def trained(tiny_source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "model"
    save_trained(WhisperBackbone.from_source(tiny_source("whisper")), folder)
    return folder


def predict(*arguments):
    result = CliRunner().invoke(app, ["predict", *map(str, arguments)], catch_exceptions=False)
    return result, [json.loads(line) for line in result.stdout.splitlines()]


def test_moved_models_answer_the_same_offline_in_a_new_process(tiny_source, tmp_path):
    moved, expected = [], []
    for kind, backbone in {"wavlm": Wav2Vec2Backbone, "whisper": WhisperBackbone}.items():
        source = tiny_source(kind)
        model = save_trained(backbone.from_source(source, frozen_layers=1), tmp_path / "made")
        expected.append(answers_of(model))
        shutil.rmtree(source)
        moved.append(str((tmp_path / "made").rename(tmp_path / f"{kind}, $5 ñ")))

    empty = str(tmp_path / "empty")
    process = subprocess.run(
        [sys.executable, "-c", SHUT_OFF, json.dumps([moved, list(map(str, CLIPS))])],
        env=os.environ | {"HF_HOME": empty, "HF_HUB_CACHE": empty, "XDG_CACHE_HOME": empty},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == expected


def test_an_array_gets_the_answer_of_its_file(trained, tmp_path):
    recogniser, samples = Recogniser(trained), decode(CLIPS[0])
    soundfile.write(tmp_path / "fast.wav", samples, 22_050, subtype="FLOAT")
    assert recogniser.labels == LABELS
    assert recogniser.recognise(samples) == recogniser.recognise(str(CLIPS[0]))
    assert recogniser.recognise(torch.from_numpy(samples)) == recogniser.recognise(CLIPS[0])
    assert recogniser.recognise(samples, 22_050) == recogniser.recognise(tmp_path / "fast.wav")


def test_silence_is_not_understood(trained):
    assert Recogniser(trained).recognise([0] * 8000).intent is None


def test_predict_keeps_the_order_given_and_opens_folders(trained, tmp_path):
    (tmp_path / "день 1").mkdir()
    inside = [shutil.copy(CLIPS[0], tmp_path / "день 1" / name) for name in ("a.OPUS", "b.wav")]
    (tmp_path / "день 1" / "._a.OPUS").write_text("junk")
    result, lines = predict(trained, CLIPS[2], tmp_path, CLIPS[1])
    assert result.exit_code == 0
    assert [line["file"] for line in lines] == list(map(str, [CLIPS[2], *inside, CLIPS[1]]))
    intent, confidence = Recogniser(trained).recognise(CLIPS[2])
    assert lines[0] == {"file": str(CLIPS[2]), "intent": intent, "confidence": round(confidence, 4)}
    assert "день" in result.stdout


def test_one_bad_file_does_not_stop_the_rest(trained, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "nothing here").mkdir()
    bad = [tmp_path / name for name in ("empty.wav", "absent.wav", "nothing here")]
    result, lines = predict(trained, *bad, CLIPS[0])
    assert result.exit_code == 1
    assert ["error" in line for line in lines] == [True, True, True, False]
    assert [line["intent"] in LABELS for line in lines] == [False, False, False, True]
    assert all(str(path) in result.stderr for path in bad)


def test_weights_that_do_not_match_are_refused(trained, tmp_path):
    weights = shutil.copytree(trained, tmp_path / "copy") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\2\3\4")
    with pytest.raises(InputError, match=r"weights\.safetensors does not match"):
        Recogniser(tmp_path / "copy")


def test_a_models_yaml_is_never_run(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "sent")
    (folder / "hyperparams.yaml").write_text(f"x: !apply:os.mkdir ['{tmp_path / 'ran'}']")
    assert predict(folder, CLIPS[0])[0].exit_code == 0
    assert not (tmp_path / "ran").exists()


def test_a_backbone_of_ones_own_runs_only_when_its_file_is_named(tmp_path, monkeypatch):
    code = tmp_path / "own_backbone.py"
    code.write_text(OWN_BACKBONE)
    monkeypatch.syspath_prepend(tmp_path)
    model = save_trained(importlib.import_module(code.stem).Blocks(), tmp_path / "model")
    del sys.modules[code.stem]
    with pytest.raises(InputError, match=r"--code own_backbone\.py"):
        predict(tmp_path / "model", *CLIPS)
    assert code.stem not in sys.modules

    sys.path.remove(str(tmp_path))
    _, lines = predict(tmp_path / "model", *CLIPS, "--code", code)
    assert [line["intent"] for line in lines] == [intent for intent, _ in answers_of(model)]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda index: index.update(format=2), "newer slurpfood"),
        (lambda index: index.update(sha256=[]), "does not describe"),
        (lambda index: index.update(backbones=[]), "does not describe"),
        (lambda index: index["description"]["labels"]["answers"].pop("NA"), "does not describe"),
        (lambda index: index["backbones"][0]["settings"]["config"].update(d_model=64), "describe"),
        (lambda index: index["backbones"][0].update({"class": "os.system"}), "not part of"),
        (lambda index: index["backbones"][0].update({"class": "slurpfood.a.b.C"}), "not part of"),
    ],
)
def test_an_edited_index_is_refused(trained, tmp_path, edit, cause):
    path = shutil.copytree(trained, tmp_path / "copy") / "model.json"
    index = json.loads(path.read_bytes())
    edit(index)
    path.write_text(json.dumps(index))
    with pytest.raises(InputError, match=cause):
        Recogniser(path.parent)


def test_a_failed_overwrite_leaves_the_earlier_model(trained, tmp_path, monkeypatch):
    def fill_the_disk(folder):
        raise OSError("No space left on device")

    folder = shutil.copytree(trained, tmp_path / "model")
    before, model = Recogniser(folder).recognise(CLIPS[0]), IntentModel.load(folder)
    model.heads.scale.neg_()
    with monkeypatch.context() as patch:
        patch.setattr("slurpfood.models.folder.write_hyperparams", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            model.save(folder, "A newer card")
    assert list(tmp_path.iterdir()) == [folder]
    assert Recogniser(folder).recognise(CLIPS[0]) == before
    model.save(folder, "A newer card")
    assert Recogniser(folder).recognise(CLIPS[0]) != before


def test_weights_that_cannot_be_written_get_one_message_that_names_them(trained, tmp_path):
    resource = pytest.importorskip("resource")
    folder = shutil.copytree(trained, tmp_path / "model")
    before, model = (answer(folder), names_in(folder)), changed_model(folder)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match=r"weights\.safetensors: .*too large"), plain_exits():
            model.save(folder, "A newer card")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (answer(folder), names_in(folder)) == before


def changed_model(folder):
    model = IntentModel.load(folder)
    model.heads.scale.neg_()
    return model


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def answer(folder):
    return Recogniser(folder).recognise(CLIPS[0])


@pytest.mark.parametrize("with_ledger", [True, False])
def test_saving_keeps_all_that_it_did_not_write(trained, tmp_path, with_ledger):
    hidden = None if with_ledger else shutil.ignore_patterns(".*")
    folder = shutil.copytree(trained, tmp_path / "model", ignore=hidden)
    (folder / ".git").mkdir()
    mine = [".git/HEAD", "notes.txt", "README.md", "hyperparams.yaml", "backbone_0/LICENSE"]
    for name in mine:
        (folder / name).write_text(f"my {name}")
    edited_index = (folder / "model.json").read_text() + "\n"
    (folder / "model.json").write_text(edited_index)
    for card in ("A second card", "A third card"):
        changed_model(trained).save(folder, card)
        assert [(folder / name).read_text() for name in mine] == [f"my {name}" for name in mine]
        assert (folder / "README.new.md").read_text() == card
    assert [path.read_text() for path in folder.glob("kept_*/*")] == [edited_index]
    assert answer(folder) != answer(trained)


def test_a_linked_folder_keeps_its_link_and_its_target_gets_the_model(trained, tmp_path):
    target, link = shutil.copytree(trained, tmp_path / "target"), tmp_path / "link"
    link.symlink_to(target)
    changed_model(trained).save(link, "A newer card")
    assert link.is_symlink()
    assert answer(target) != answer(trained)
    assert (target / "README.md").read_text() == "A newer card"
    assert names_in(target) == names_in(trained)


def test_a_model_can_be_saved_in_the_current_folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    for _ in range(2):
        IntentModel.load(trained).save(".", "A card")
    assert answer(".") == answer(trained)


def test_a_place_that_cannot_take_a_model_is_refused_before_the_recordings_are_read(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    places = {"": r"is not a model(?s:.*)notes\.txt", "notes.txt/model": "is a file"}
    for place, cause in places.items():
        with pytest.raises(InputError, match=cause):
            CliRunner().invoke(
                app, ["enroll", "absent", str(tmp_path / place)], catch_exceptions=False
            )
    assert names_in(tmp_path) == {"notes.txt"}


def test_a_kill_at_any_step_of_saving_leaves_a_whole_model(trained, tmp_path, monkeypatch):
    folder, model = shutil.copytree(trained, tmp_path / "run" / "model"), changed_model(trained)
    (folder / ".mine").write_text("mine")
    moments, copying = [], []

    def copied_first(change):
        def step(*arguments, **options):
            if not copying:
                copying.append(True)
                moments.append(shutil.copytree(folder.parent, tmp_path / str(len(moments))))
                copying.clear()
            return change(*arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "link"):
            patch.setattr(os, name, copied_first(getattr(os, name)))
        model.save(folder, "A newer card")
    old, new = answer(trained), answer(folder)
    found = [answer(moment / "model") for moment in moments]
    assert (set(found), found) == ({old, new}, sorted(found, key=new.__eq__))
    for moment in moments:
        model.save(moment / "model", "The newest card")
        assert names_in(moment / "model") == names_in(folder)


def test_a_model_with_a_file_missing_is_not_whole(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    assert model_folder.holds_model(folder)
    (folder / "backbone_0" / "weights.safetensors").unlink()
    assert not model_folder.holds_model(folder)
    assert not model_folder.holds_model(tmp_path / "absent")


def test_from_hparams_gives_the_same_answers(trained):
    from speechbrain.inference.interfaces import Pretrained
    from speechbrain.utils.data_utils import batch_pad_right

    from slurpfood.speechbrain_interface import IntentClassifier

    expected = list(map(Recogniser(trained).recognise, CLIPS))
    batch = batch_pad_right([torch.from_numpy(decode(clip)) for clip in CLIPS])
    classifier = IntentClassifier.from_hparams(source=trained)
    assert classifier.classify_file(CLIPS[0]) == expected[0]
    assert classifier.classify_batch(*batch) == expected
    assert Pretrained.from_hparams(source=str(trained)).mods.recogniser(*batch) == expected
