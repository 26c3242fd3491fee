"""The benchmarks' corpora, from a local server in GitHub's layout."""

import hashlib
import json
import runpy
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from slurpfood.paths import ROOT
from slurpfood_prep.errors import InputError

corpora = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "corpora.py")))
CONTENTS = {"words/zoom in/1.wav": b"in", "words/stop/1.wav": b"stop", "README.md": b"about"}
FILES = "raw.githubusercontent.com/maker/words/c0ffee"
LISTING = "api.github.com/repos/maker/words/git/trees/c0ffee"
BLOBS = {
    path: hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    for path, content in CONTENTS.items()
}
WORDS = corpora.Corpus("Words", "maker/words", "c0ffee", corpora.digest_of(BLOBS), ("words/",))


@pytest.fixture
def github(tmp_path, monkeypatch):
    root = tmp_path / "server"
    tree = [{"path": path, "sha": blob, "type": "blob"} for path, blob in BLOBS.items()]
    tree.append({"path": "words/stop", "sha": "0" * 40, "type": "tree"})
    served = {f"{FILES}/{path}": content for path, content in CONTENTS.items()}
    for path, content in (served | {LISTING: json.dumps({"tree": tree}).encode()}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SLURPFOOD_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield root
        server.shutdown()


def held(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.wav")
    }


def test_files_get_our_names(github, tmp_path):
    corpus = WORDS._replace(files={"s1/zoom_in/1.wav": "words/zoom in/1.wav"})
    assert held(corpora.fetch_corpus(corpus, tmp_path / "data")) == {"s1/zoom_in/1.wav": b"in"}


def test_only_what_is_missing_is_asked_for(github, tmp_path):
    folder = corpora.fetch_corpus(WORDS, tmp_path / "data")
    for path in (github / LISTING, github / FILES / "words/zoom in/1.wav"):
        path.unlink()
    (folder / "words/stop/1.wav").unlink()
    assert held(corpora.fetch_corpus(WORDS, folder)).items() == set(list(CONTENTS.items())[:2])
    assert not (folder / "README.md").exists()


@pytest.mark.parametrize("changed", [LISTING, f"{FILES}/words/stop/1.wav"])
def test_what_differs_from_the_commit_is_refused(github, tmp_path, changed):
    (github / changed).write_text('{"tree": []}')
    with pytest.raises(InputError, match="wrong checksum"):
        corpora.fetch_corpus(WORDS, tmp_path / "data")
    assert "words/stop/1.wav" not in held(tmp_path / "data")


def test_another_name_must_be_a_folder(tmp_path):
    assert corpora.corpus_folder(tmp_path) == tmp_path
    with pytest.raises(InputError, match="nor one of arabic"):
        corpora.corpus_folder("arabik")
