"""WavLM as the hub serves it, from a stand-in on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from huggingface_hub import constants

from slurpfood.encoders.hub import model_folder
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood_prep.errors import InputError

NAME = "microsoft/wavlm-base-plus"
COMMIT = "0" * 40


@pytest.fixture
def folder(tiny_model, tiny_source, request):
    """A pickle with the old names for weight norm, or else safetensors beside other variants."""
    folder, model = tiny_source("wavlm"), tiny_model("wavlm")
    (folder / "model.safetensors").rename(folder / "flax_model.msgpack")
    old_names = {
        "parametrizations.weight.original0": "weight_g",
        "parametrizations.weight.original1": "weight_v",
    }
    weights = model.state_dict()
    for new, old in old_names.items():
        weights = {name.replace(new, old): value for name, value in weights.items()}
    torch.save(weights, folder / "pytorch_model.bin")
    if shard_size := getattr(request, "param", None):
        model.save_pretrained(folder, max_shard_size=shard_size)
        model.save_pretrained(folder / "fp32", max_shard_size="100KB", variant="fp32")
        for file in (folder / "fp32").iterdir():
            file.rename(folder / file.name)
        (folder / "fp32").rmdir()
    return folder


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Serves that folder. Gives the paths that are asked for."""
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    listing = [
        {
            "type": "file",
            "path": name,
            "size": len(content),
            "oid": hashlib.sha1(content).hexdigest(),
        }
        for name, content in files.items()
    ]
    about = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = self.path.split("?")[0]
            asked.append(path)
            described = json.dumps(listing if "/tree/" in path else about).encode()
            body = files.get(path.split("/")[-1], described)
            is_absent = "/resolve/" in path and path.split("/")[-1] not in files
            self.send_response(200 if NAME in path and not is_absent else 404)
            if is_absent:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield asked
        server.shutdown()


def test_a_model_is_fetched_once_and_in_one_format(hub, tiny_model):
    fetched = Wav2Vec2Backbone.from_source(NAME)
    expected = Wav2Vec2Backbone.from_model(tiny_model("wavlm"), normalise=False)
    torch.testing.assert_close(fetched.state_dict(), expected.state_dict())
    assert any(path.endswith("pytorch_model.bin") for path in hub)
    assert not any("flax" in path for path in hub)
    hub.clear()
    Wav2Vec2Backbone.from_source(NAME)
    assert hub == []


def weights_in(paths):
    names = {str(path).split("/")[-1] for path in paths}
    return {name for name in names if name.endswith((".safetensors", ".bin"))}


@pytest.mark.parametrize("folder", ["1GB", "100KB"], indirect=True)
def test_only_the_weights_that_are_loaded_are_fetched(hub, folder):
    Wav2Vec2Backbone.from_source(NAME)
    served = weights_in(folder.glob("*.safetensors"))
    assert weights_in(hub) == {name for name in served if "fp32" not in name} < served


@pytest.mark.parametrize("folder", ["100KB"], indirect=True)
@pytest.mark.parametrize("lost", ["model-00002*", "model*index.json", "preprocessor*"])
def test_a_partial_fetch_is_finished(hub, lost):
    file = next(model_folder(NAME).glob(lost))
    file.resolve().unlink()
    file.unlink()
    Wav2Vec2Backbone.from_source(NAME)
    assert file.exists()


def test_a_file_that_the_hub_lacks_is_asked_for_once(hub):
    model_folder(NAME, needs="tokenizer.json")
    hub.clear()
    model_folder(NAME, needs="tokenizer.json")
    assert hub == []


def test_an_unknown_model_is_named(hub):
    with pytest.raises(InputError, match="microsoft/wavlm-bass is not a folder, and could not be"):
        Wav2Vec2Backbone.from_source("microsoft/wavlm-bass")


def test_a_timeout_that_means_never_still_fetches(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    assert (model_folder(NAME) / "config.json").is_file()
