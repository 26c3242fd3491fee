"""The coffee experiments, on a stand-in in the repository's layout that a local server holds."""

import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile

from slurpfood.config.launch import launch
from slurpfood_prep import coffee
from slurpfood_prep.errors import InputError
from slurpfood_prep.prepare import build_split, prepare_split
from slurpfood_prep.split_folder import read_split

DRINKS, SIZES = ["latte", "mocha", "iced coffee", "espresso"], ["small", "large", "medium", None]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    root, random, labels = tmp_path / "server", np.random.default_rng(0), {}
    for name in (coffee.LABELS, coffee.KITCHEN, f"{coffee.SPEECH}/*"):
        (root / name).parent.mkdir(parents=True)
    for number in range(96):
        slots = {"coffeeDrink": DRINKS[number % 4], "size": SIZES[number // 4 % 4]}
        slots |= {"milkAmount": " soy milk"}
        labels[f"{number:02}.wav"] = {"slots": {k: v for k, v in slots.items() if v}}
        soundfile.write(
            root / coffee.SPEECH / f"{number:02}.wav", random.normal(0, 0.1, 4096), 16000
        )
    labels["unrecorded.wav"] = labels["00.wav"]
    (root / coffee.LABELS).write_text(json.dumps(labels))
    soundfile.write(root / coffee.KITCHEN, random.normal(0, 0.1, 32_000), 16000)
    with (tmp_path / "files.txt").open("w") as listing:
        for path in root.rglob("*.*"):
            blob = b"blob %d\0" % path.stat().st_size + path.read_bytes()
            print(hashlib.sha1(blob).hexdigest(), path.relative_to(root), file=listing)
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(coffee, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(coffee, "FILE_LIST", tmp_path / "files.txt")
        yield root
        server.shutdown()


@pytest.mark.parametrize("name", coffee.SPLITS)
def test_each_goes_from_an_empty_folder_to_its_scores(name, repository, tiny_source, tmp_path):
    settings = {"data_folder": tmp_path / "data", "encoder_source": tiny_source("whisper")}
    settings |= {"output_folder": tmp_path / "run", "cache_folder": tmp_path / "cache"}
    launch([name, "--number_of_epochs=1", *(f"--{k}={v}" for k, v in settings.items())])
    tests = json.loads((tmp_path / "run/results.json").read_text())["tests"]
    assert list(tests) == (["test", "test_kitchen"] if name == "coffee" else ["test"])
    assert len({test["n"] for test in tests.values()}) == 1


def test_a_changed_file_is_not_kept(repository, tmp_path):
    (repository / coffee.SPEECH / "07.wav").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"07\.wav"):
        coffee.fetch_coffee(tmp_path / "data")
    assert not (tmp_path / "data" / coffee.SPEECH / "07.wav").exists()


def test_the_control_shares_the_test_and_has_its_pairings(repository, tmp_path):
    (shifted, about), (control, _) = (
        build_split(name, repository) for name in ("coffee_cg", "coffee_non_cg")
    )
    assert about["control"] == "coffee_non_cg"
    assert shifted["test"].equals(control["test"])
    seen = [s["test"]["intent"].isin(s["train"]["intent"]).mean() for s in (shifted, control)]
    assert seen[0] < 0.6 < seen[1] == 1
    assert set(shifted["train"]["milk"]) == {"soy milk"}
    assert "none" in set(shifted["train"]["size"])


@pytest.mark.parametrize("audio", [True, False])
def test_prepare_fetches_only_what_the_manifests_need(repository, tmp_path, audio):
    assert not prepare_split("coffee", tmp_path / "data", tmp_path / "out", audio=audio)
    split = read_split(tmp_path / "out")
    assert ("test_kitchen" in split) == (tmp_path / "data" / coffee.SPEECH).exists() == audio
    assert all((table["duration"] > 0).all() == audio for table in split.values())


def test_noise_is_mixed_by_the_loudest_frames():
    speech, noise = np.r_[np.zeros(2048), np.ones(2048)], np.full(5000, 0.3)
    mixed = coffee.in_noise(speech, noise, 20, np.random.default_rng(0))
    assert mixed[0] / (mixed[-1] - mixed[0]) == pytest.approx(0.1)


def test_the_shipped_list_has_every_order():
    assert len(coffee.FILE_LIST.read_text().splitlines()) == 619 + 2
