"""Finding, fetching and reading SLURP, against a loopback server that holds a tiny copy."""

import hashlib
import json
import logging
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from slurpfood_prep import published, slurp
from slurpfood_prep.download import fetch, matches
from slurpfood_prep.errors import InputError
from slurpfood_prep.prepare import build_split, prepare_split
from slurpfood_prep.split_folder import read_described_split, read_description, read_split

FILES = ["metadata.json", "train.jsonl", "devel.jsonl", "test.jsonl"]


def blob_id(path):
    content = path.read_bytes()
    return "git:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    (folder / "slurp_real").mkdir(parents=True)
    metadata = {}
    for number, file in enumerate(FILES[1:]):
        names = [f"audio-{number}-headset.flac", f"audio-{number}.flac"]
        entry = {"slurp_id": number, "sentence": f"episode {number}", "scenario": "play"}
        entry |= {"action": "podcasts", "intent": "podcasts"}
        (folder / file).write_text(json.dumps(entry | {"recordings": [{"file": n} for n in names]}))
        metadata[number] = {"recordings": {name: {"usrid": f"FO-{number}"} for name in names}}
        for name in names:
            soundfile.write(folder / "slurp_real" / name, np.zeros(4000), 16000)
    (folder / "metadata.json").write_text(json.dumps(metadata))
    return folder


@pytest.fixture(autouse=True)
def server(corpus, tmp_path, monkeypatch):
    root = shutil.copytree(corpus, tmp_path / "served")
    with tarfile.open(root / "slurp_real.tar.gz", "w:gz") as tar:
        tar.add(root / "slurp_real", "slurp_real")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{http.server_port}"
        md5 = hashlib.md5((root / "slurp_real.tar.gz").read_bytes()).hexdigest()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(slurp, "ANNOTATIONS_URL", url)
        monkeypatch.setattr(slurp, "ANNOTATION_CHECKSUMS", {f: blob_id(root / f) for f in FILES})
        monkeypatch.setattr(slurp, "AUDIO_URL", f"{url}/slurp_real.tar.gz")
        monkeypatch.setattr(slurp, "AUDIO_CHECKSUM", f"md5:{md5}")
        monkeypatch.setattr(published, "LISTS_URL", url)
        monkeypatch.setattr(published.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        yield SimpleNamespace(root=root, url=url, requests=requests)
        http.shutdown()


def test_a_missing_corpus_is_announced_then_fetched(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "slurpfood_prep"):
        assert prepare_split("original", tmp_path / "data", tmp_path / "out") == []
    notice = caplog.text.partition("Downloading")[0]
    assert "3.9 GB" in notice and "CC BY-NC 4.0" in notice
    assert visible(tmp_path / "data") == sorted([*FILES, "slurp_real"])
    row = read_split(tmp_path / "out")["dev"].iloc[0]
    assert (row["ID"], row["duration"], row["speaker"]) == ("audio-1-headset.flac", 0.25, "FO-1")


def test_jobs_that_start_together_fetch_each_file_once(tmp_path, server):
    with ThreadPoolExecutor(4) as jobs:
        problems = jobs.map(lambda n: prepare_split("mic", tmp_path / "data", tmp_path / n), "abcd")
        assert list(problems) == [[]] * 4
    assert sorted(server.requests) == sorted(f"/{f}" for f in [*FILES, "slurp_real.tar.gz"])


def test_annotations_alone_are_fetched_without_audio(tmp_path):
    prepare_split("original", tmp_path / "data", tmp_path / "out", audio=False)
    assert visible(tmp_path / "data") == sorted(FILES)


def test_a_damaged_download_leaves_nothing_and_can_be_tried_again(tmp_path, server):
    archive, data = server.root / "slurp_real.tar.gz", tmp_path / "data"
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-20])
    with pytest.raises(InputError, match=r"slurp_real\.tar\.gz.*checksum"):
        slurp.fetch_slurp(data)
    assert visible(data) == sorted(FILES)

    archive.write_bytes(whole)
    (data / ".unfinished-slurp_real" / "unpacked").mkdir(parents=True)  # as a killed job leaves it
    slurp.fetch_slurp(data)
    assert visible(data) == sorted([*FILES, "slurp_real"])


def test_a_failed_download_names_the_address(tmp_path, server):
    with pytest.raises(InputError, match=r"absent\.csv: the download failed: 404"):
        fetch(f"{server.url}/absent.csv", tmp_path / "data" / "absent.csv", "md5:0")
    assert visible(tmp_path / "data") == []


def test_the_users_own_archive_is_unpacked_and_kept(corpus, server):
    shutil.rmtree(corpus / "slurp_real")
    shutil.copy(server.root / "slurp_real.tar.gz", corpus)
    slurp.fetch_slurp(corpus)
    assert server.requests == []
    assert visible(corpus) == sorted([*FILES, "slurp_real", "slurp_real.tar.gz"])


def test_slurps_files_are_never_mixed_into_another_corpus(corpus, server):
    (corpus / "devel.jsonl").unlink()
    for name in ("train.jsonl", "test.jsonl"):
        (corpus / name).write_text((corpus / name).read_text().replace("episode", "chapter"))
    with pytest.raises(InputError, match=r"lacks devel\.jsonl\. Its annotations differ"):
        slurp.fetch_slurp(corpus)
    assert server.requests == []


@pytest.mark.parametrize(
    ("place", "message"),
    [("..", "corpus has"), ("slurp_real", "corpus has"), ("test.jsonl", "a folder is needed")],
)
def test_a_path_that_is_one_level_out_starts_no_download(corpus, server, place, message):
    with pytest.raises(InputError, match=message):
        build_split("original", corpus / place)
    assert not server.requests


def test_git_checksums_are_blob_ids(tmp_path):
    (tmp_path / "a").write_bytes(b"hello\n")
    assert matches(tmp_path / "a", "git:ce013625030ba8dba906f756967f9e9ca394464a")


@pytest.mark.parametrize(
    "moves",
    [
        {},
        {"train.jsonl": "train_real.jsonl"},
        {"slurp_real": "scripts/audio/slurp_real", **{f: f"dataset/slurp/{f}" for f in FILES}},
    ],
    ids=["one folder", "SpeechBrain's", "clone"],
)
def test_each_layout_is_read_without_writing_or_fetching(corpus, tmp_path, server, moves):
    for name, place in moves.items():
        (corpus / place).parent.mkdir(parents=True, exist_ok=True)
        (corpus / name).rename(corpus / place)
    before = {path: path.stat().st_mtime_ns for path in [corpus, *corpus.rglob("*")]}
    assert prepare_split("original", corpus, tmp_path / "out") == []
    assert read_split(tmp_path / "out")["train"]["speaker"].tolist() == ["FO-0"] * 2
    assert {path: path.stat().st_mtime_ns for path in [corpus, *corpus.rglob("*")]} == before
    assert server.requests == []


def test_a_bare_action_never_becomes_an_intent(corpus):
    assert set(slurp.read_slurp(corpus)["intent"]) == {"play_podcasts"}


def test_a_cut_off_annotation_is_named(corpus):
    (corpus / "devel.jsonl").write_text((corpus / "devel.jsonl").read_text() + '\n{"slurp_id": 9')
    with pytest.raises(InputError, match=r"devel\.jsonl: line 2"):
        slurp.read_slurp(corpus)


def test_every_unreadable_recording_of_a_broken_copy_is_named(corpus, tmp_path):
    (corpus / "slurp_real" / "audio-0.flac").unlink()
    (corpus / "slurp_real" / "audio-2.flac").write_text("not audio")
    with pytest.raises(InputError, match=r"(?s)2 of 6.*audio-0\.flac: no such file.*audio-2\.flac"):
        prepare_split("original", corpus, tmp_path / "out")


def test_a_new_split_replaces_the_last_but_no_file_of_the_users(corpus, tmp_path):
    out = tmp_path / "out"
    prepare_split("original", corpus, out)
    (out / "notes.csv").write_text("mine")
    prepare_split("mic", corpus, out)
    names = ["dev.csv", "notes.csv", "split.json", "test_headset.csv", "test_other.csv"]
    assert visible(out) == [".slurpfood-split.json", *names, "train.csv"]

    (out / "test.csv").write_text("mine")
    with pytest.raises(InputError, match=r"(?s)overwrite.*test\.csv"):
        prepare_split("original", corpus, out)
    assert (out / "test.csv").read_text() == "mine"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "split.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer slurpfood"):
        read_description(tmp_path)


@pytest.fixture
def cg_lists(server, monkeypatch):
    """Stand-ins for the published CG lists, which the tiny corpus is made to fit."""
    (server.root / "CG").mkdir()
    for number, file in enumerate(published.LISTS["cg"]):
        rows = {f"audio-{2 - number}{end}.flac": {"intent": "podcasts"} for end in ("", "-headset")}
        (server.root / file).write_text(json.dumps(rows))
        monkeypatch.setitem(published.CHECKSUMS, file, blob_id(server.root / file))
    monkeypatch.setitem(published.SIZES, "original", (2, 2, 2))


def test_published_lists_are_fetched_once_and_labelled_from_the_corpus(corpus, server, cg_lists):
    build_split("cg", corpus)
    split, description = build_split("cg", corpus)
    assert len(server.requests) == 3
    assert description["published"] and description["control"] == "non_cg"
    assert split["train"].iloc[0][["ID", "intent"]].tolist() == ["audio-2.flac", "play_podcasts"]


def test_changed_lists_do_not_pass_for_published(corpus, server, cg_lists, tmp_path):
    prepare_split("cg", corpus, tmp_path / "out", lists_folder=server.root)
    assert read_described_split(tmp_path / "out")[1]["published"]
    test = tmp_path / "out" / "test.csv"
    test.write_text("\n".join(test.read_text().splitlines()[:-1]))
    assert not read_described_split(tmp_path / "out")[1]["published"]

    (server.root / "CG" / "test.json").write_text('{"audio-0.flac": {}}')
    assert not build_split("cg", corpus, lists_folder=server.root)[1]["published"]
    (server.root / "CG" / "test.json").write_text('{"audio-9.flac": {}}')
    with pytest.raises(InputError, match=r"(?s)corpus lacks.*audio-9\.flac"):
        build_split("cg", corpus, lists_folder=server.root)


def test_published_lists_are_not_fetched_for_another_corpus(corpus, server):
    with pytest.raises(InputError, match="--lists=generated"):
        build_split("da_cg", corpus)
    assert server.requests == []
