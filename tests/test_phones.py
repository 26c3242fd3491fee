"""The phone backbone: Allosaurus on random weights in its true format, and a CTC model."""

import hashlib
import json
import shutil
import threading
from argparse import Namespace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.config.experiment import Experiment
from slurpfood.config.launch import launch
from slurpfood.encoders.phones import allosaurus as phones_allosaurus
from slurpfood.encoders.phones.backbone import NOTHING_HEARD, PhoneBackbone
from slurpfood.models.folder import load_model, save_model
from slurpfood.models.intent import IntentModel
from slurpfood.paths import shipped
from slurpfood.testing import check_backbone
from slurpfood_prep.errors import InputError
from slurpfood_prep.tables import read_table

PHONES = ["a", "iː", "t͡ʃ", "kʰ", "ŋ", "ə", "s"]
FEATURES = {
    "model": "mfcc_hires",
    "backend": "numpy",
    "sample_rate": 8000,
    "window_size": 0.025,
    "window_shift": 0.01,
    "feature_window": 3,
    "cep_size": 40,
    "bank_size": 40,
    "low_freq": 40,
    "high_freq": -200,
    "use_energy": False,
    "dither": 0.0,
    "cmvn": "speaker",
    "dtype": "float32",
}
NETWORK = {
    "model": "allosaurus",
    "feat_size": -1,
    "feat_size_dict": {"eng": {"corpus": 120}},
    "hidden_size": 12,
    "layer_size": 2,
    "proj_size": 0,
    "phone_size": len(PHONES) + 1,
    "lang_size_dict": {},
}


@pytest.fixture(scope="module")
def allosaurus(tmp_path_factory):
    """A model folder with every file that Allosaurus's own reader needs."""
    package = pytest.importorskip("allosaurus.am.allosaurus_torch")
    folder = tmp_path_factory.mktemp("models") / "uni2005"
    (folder / "inventory").mkdir(parents=True)
    english = {"LanguageName": "English", "ISO6393": "eng", "GlottoCode": "stan1293"}
    files = {
        "pm_config.json": json.dumps(FEATURES),
        "am_config.json": json.dumps(NETWORK),
        "lm_config.json": json.dumps({"model": "phone_ipa", "backend": "numpy"}),
        "phone.txt": "".join(f"{phone} {n}\n" for n, phone in enumerate(PHONES, 1)),
        "inventory/index.json": json.dumps([english | {"phonelists": "eng.txt"}]),
        "inventory/eng.txt": "s\na\nŋ\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    torch.manual_seed(0)
    weights = package.AllosaurusTorchModel(Namespace(**NETWORK)).state_dict()
    torch.save({name: torch.randn_like(w) for name, w in weights.items()}, folder / "model.pt")
    return folder


@pytest.fixture(params=["allosaurus", "tiny_ctc"])
def source(request):
    return str(request.getfixturevalue(request.param))


@pytest.fixture(scope="module")
def clips():
    paths = sorted(Path(shipped("corpora/quickstart")).rglob("*.opus"))[:60:12]
    return [torch.from_numpy(load_audio(path)) for path in paths]


@pytest.fixture
def release(allosaurus, tmp_path, monkeypatch):
    """Serves the model's archive on the loopback address, and gives its path."""
    archive = tmp_path / "server" / "uni2005.tar.gz"
    shutil.make_archive(tmp_path / "server" / "uni2005", "gztar", allosaurus.parent, "uni2005")
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        checksum = "sha256:" + hashlib.sha256(archive.read_bytes()).hexdigest()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(phones_allosaurus, "URL", url)
        monkeypatch.setattr(phones_allosaurus, "CHECKSUM", checksum)
        yield archive
        server.shutdown()


def heard(backbone, clips):
    return [phones.tolist() for phones in backbone.front_end_batch(clips)]


@pytest.mark.parametrize("lstm_layers", [1, 2])
def test_the_shipped_yaml_keeps_the_rules_of_a_backbone(source, lstm_layers):
    options = ["--encoder=phones", f"--encoder_source={source}", f"--lstm_layers={lstm_layers}"]
    backbone = Experiment.from_arguments(["oov", *options]).load()["backbone"]
    check_backbone(backbone)
    assert backbone.encoder.lstm.num_layers == lstm_layers


@pytest.mark.parametrize("language", ["ipa", "eng"])
def test_a_batch_gives_the_phones_of_allosaurus_itself(allosaurus, clips, tmp_path, language):
    from allosaurus.app import Recognizer, read_am, read_lm, read_pm

    config = Namespace(device_id=-1, approximate=False, prior=None)
    stock = Recognizer(*(read(allosaurus, config) for read in (read_pm, read_am, read_lm)), config)
    expected, rounded = [], []
    for clip in clips:
        soundfile.write(tmp_path / "clip.wav", clip, SAMPLE_RATE, "PCM_16")
        rounded.append(torch.from_numpy(soundfile.read(tmp_path / "clip.wav", dtype="float32")[0]))
        expected.append(stock.recognize(str(tmp_path / "clip.wav"), language).split())
    backbone = PhoneBackbone.from_source(str(allosaurus), language=language)
    assert [[PHONES[n - 1] for n in phones] for phones in heard(backbone, rounded)] == expected
    assert len({len(phones) for phones in expected}) > 1


def test_a_ctc_model_gives_the_symbols_of_its_own_decoder(tiny_ctc, clips):
    processor = transformers.AutoProcessor.from_pretrained(tiny_ctc)
    model = transformers.AutoModelForCTC.from_pretrained(tiny_ctc)
    for clip, ours in zip(
        clips, heard(PhoneBackbone.from_source(str(tiny_ctc)), clips), strict=True
    ):
        inputs = processor(audio=clip.numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        expected = processor.decode(model(**inputs).logits[0].argmax(1))
        assert processor.decode([n - 1 for n in ours], group_tokens=False) == expected != ""


def test_ten_loads_agree(source, clips):
    backbones = [PhoneBackbone.from_source(source).train() for _ in range(10)]
    assert len({str(heard(backbone, clips[:1])) for backbone in backbones}) == 1
    assert len({backbone.identity() for backbone in backbones}) == 1


def test_a_weight_that_the_checkpoint_lacks_does_not_change_the_identity(tiny_ctc, tmp_path):
    folder = shutil.copytree(tiny_ctc, tmp_path / "ctc")
    model = transformers.AutoModelForCTC.from_pretrained(folder)
    del model.wav2vec2.masked_spec_embed
    model.save_pretrained(folder)
    assert len({PhoneBackbone.from_source(str(f)).identity() for f in (folder, tiny_ctc)}) == 1


def test_the_language_changes_the_identity_and_the_lstm_does_not(allosaurus):
    load = partial(PhoneBackbone.from_source, str(allosaurus))
    assert load(lstm_layers=2).identity() == load().identity() != load(language="eng").identity()


@pytest.mark.parametrize("language", ["ipa", "eng"])
def test_silence_and_a_single_frame_are_heard_as_nothing(allosaurus, clips, language):
    backbone = PhoneBackbone.from_source(str(allosaurus), language=language)
    silence, speech, frame = heard(backbone, [torch.zeros(8000), clips[0], clips[0][4000:4400]])
    assert silence == frame == [NOTHING_HEARD]
    assert [speech] == heard(backbone, clips[:1])
    assert NOTHING_HEARD not in speech


def test_a_saved_model_needs_neither_its_source_nor_a_pickle(source, clips, tmp_path):
    copy = shutil.copytree(source, tmp_path / "source")
    backbone = PhoneBackbone.from_source(str(copy))
    save_model(tmp_path / "model", "check", {}, [backbone], {}, card="")
    shutil.rmtree(copy)
    (loaded,) = load_model(tmp_path / "model").backbones
    assert heard(loaded, clips) == heard(backbone, clips)
    assert loaded.identity() == backbone.identity()
    suffixes = {path.suffix for path in (tmp_path / "model").rglob("*.*")}
    assert suffixes <= {".json", ".safetensors", ".md", ".yaml"}


def test_weights_are_fetched_once_into_the_cache(release, allosaurus, tmp_path):
    fetched = PhoneBackbone.from_source("allosaurus", cache_folder=tmp_path / "cache")
    release.unlink()
    again = PhoneBackbone.from_source("allosaurus", cache_folder=tmp_path / "cache")
    local = PhoneBackbone.from_source(str(allosaurus))
    assert fetched.identity() == again.identity() == local.identity()


def test_a_changed_archive_is_not_unpacked(release, tmp_path):
    release.write_bytes(release.read_bytes() + b"\0")
    with pytest.raises(InputError, match="checksum"):
        PhoneBackbone.from_source("allosaurus", cache_folder=tmp_path / "cache")
    assert not list((tmp_path / "cache").rglob("*.pt"))


def test_a_failed_download_gives_an_instruction_that_works(release, tmp_path):
    kept = release.rename(tmp_path / release.name)
    with pytest.raises(InputError, match="put it in") as error:
        PhoneBackbone.from_source("allosaurus", cache_folder=tmp_path / "cache")
    shutil.copy(kept, str(error.value).rpartition("put it in ")[2])
    assert PhoneBackbone.from_source("allosaurus", cache_folder=tmp_path / "cache").width == 256


def test_a_missing_package_is_named_before_any_download(monkeypatch, tmp_path):
    monkeypatch.setattr(phones_allosaurus, "find_spec", lambda name: None)
    monkeypatch.delattr(phones_allosaurus, "fetch_archive")
    with pytest.raises(InputError, match=r"pip install allosaurus"):
        PhoneBackbone.from_source("allosaurus", cache_folder=tmp_path)


def test_a_damaged_folder_is_refused_by_name(allosaurus, tmp_path):
    folder = shutil.copytree(allosaurus, tmp_path / "damaged")
    (folder / "model.pt").write_bytes((folder / "model.pt").read_bytes()[:100])
    with pytest.raises(InputError, match=r"model\.pt: is damaged"):
        PhoneBackbone.from_source(str(folder))
    (folder / "phone.txt").unlink()
    with pytest.raises(InputError, match=r"phone\.txt"):
        PhoneBackbone.from_source(str(folder))


def test_wrong_settings_are_refused(allosaurus, tiny_ctc, tiny_source):
    for source, options, complaint in [
        (allosaurus, {"language": "english"}, "ISO 639-3"),
        (allosaurus, {"lstm_layers": 3}, "1 or 2"),
        (tiny_ctc, {"language": "eng"}, "only for Allosaurus"),
        (tiny_source("wav2vec2"), {}, "lm_head"),
        (tiny_source("whisper"), {}, "a CTC model is needed"),
    ]:
        with pytest.raises(InputError, match=complaint):
            PhoneBackbone.from_source(str(source), **options)


def test_the_slurp_recipe_trains_on_phones_and_its_model_answers_the_same(allosaurus, tmp_path):
    paths = sorted(Path(shipped("corpora/quickstart")).rglob("*.opus"))[:12]
    for name, part in {"train": paths[:6], "dev": paths[6:8], "test": paths[8:]}.items():
        rows = [f"{path},{'ab'[n % 2]}\n" for n, path in enumerate(part)]
        (tmp_path / f"{name}.csv").write_text("".join(["wav,scenario\n", *rows]))
    settings = {
        "encoder": "phones",
        "encoder_source": allosaurus,
        "manifests": tmp_path,
        "output_folder": tmp_path / "run",
        "cache_folder": tmp_path / "cache",
        "number_of_epochs": 2,
        "device": "cpu",
    }
    launch(["original", *(f"--{key}={value}" for key, value in settings.items())])
    model = IntentModel.load(tmp_path / "run" / "model")
    confidence = model.log_probabilities([load_audio(path) for path in paths[8:]]).exp().amax(1)
    written = read_table(tmp_path / "run" / "predictions_test.csv")["confidence"].astype(float)
    np.testing.assert_allclose(written, confidence, atol=1e-3)
