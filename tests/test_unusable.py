"""A published corpus's repeated, missing and damaged recordings."""

import json

import numpy as np
import pytest
import soundfile

from slurpfood_prep.errors import InputError
from slurpfood_prep.prepare import build_split, prepare_split
from slurpfood_prep.slurp import read_slurp
from slurpfood_prep.split_folder import read_description, read_split

SIZES = {"train": 700, "devel": 40, "test": 60}


def sentence(number, file, scenario=None):
    entry = {"slurp_id": number, "sentence": f"sentence {number}", "action": f"do{number % 5}"}
    entry |= {"scenario": scenario or ["play", "alarm"][number % 2]}
    return json.dumps(entry | {"recordings": [{"file": file}]}) + "\n"


def record(path, seed, samples=800):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, samples), 16_000)


@pytest.fixture
def slurp(tmp_path):
    folder, number = tmp_path / "slurp", 0
    for subset, size in SIZES.items():
        lines = []
        for row in range(size):
            number += 1
            record(folder / f"slurp_real/{subset}{row}.wav", number)
            lines.append(sentence(number, f"{subset}{row}.wav"))
        (folder / f"{subset}.jsonl").write_text("".join(lines))
    return folder


def list_again(path, file):
    path.write_text(path.read_text() + sentence(9000, file, "alarm"))


def outcomes(stored):
    return {row["ID"]: row["outcome"] for row in stored["unusable"]}


def test_a_recording_under_two_sentences_keeps_the_first(slurp):
    list_again(slurp / "train.jsonl", "train1.wav")
    assert read_slurp(slurp).query("ID == 'train1.wav'")["scenario"].tolist() == ["play"]
    split, description = build_split("original", slurp)
    assert len(split["train"]) == SIZES["train"]
    assert outcomes(description) == {"train1.wav#2": "left out"}


def test_prepare_leaves_out_training_rows_keeps_test_rows_and_names_both(slurp, tmp_path, caplog):
    audio, out = slurp / "slurp_real", tmp_path / "out"
    (audio / "train0.wav").unlink()
    (audio / "train1.wav").write_bytes(b"")
    record(audio / "train2.wav", 0, samples=61 * 16_000)
    record(audio / "devel0.wav", 0, samples=100)
    (audio / "test0.wav").write_text("not audio")
    list_again(slurp / "test.jsonl", "train5.wav")
    prepare_split("original", slurp, out)
    expected = dict.fromkeys(["train0.wav", "train1.wav", "train2.wav", "devel0.wav"], "left out")
    expected |= dict.fromkeys(["test0.wav", "train5.wav#2"], "counted as wrong")
    assert outcomes(read_description(out)) == expected
    assert all(name in caplog.text for name in expected)
    assert [len(table) for table in read_split(out).values()] == [697, 39, 61]


def test_one_row_in_a_hundred_may_be_unusable_and_no_more(slurp, tmp_path):
    for row in range(8):
        (slurp / f"slurp_real/train{row}.wav").unlink()
    assert len(prepare_split("original", slurp, tmp_path / "out")) == 8
    list_again(slurp / "train.jsonl", "train9.wav")
    with pytest.raises(InputError, match=r"(?s)broken: 9 of 801 rows.*train9.*train0"):
        prepare_split("original", slurp, tmp_path / "refused")
    assert not (tmp_path / "refused").exists()
