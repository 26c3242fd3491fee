import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from slurpfood.kshot.corpus import check_subsets
from slurpfood.kshot.draws import Subsets
from slurpfood_prep import decoding
from slurpfood_prep.audit import audit
from slurpfood_prep.errors import InputError
from slurpfood_prep.leaks import find_leaks, leak_problems
from slurpfood_prep.splits.kinds import split_table

RATE = 8000


def sound(seed, seconds=1.0):
    return np.random.default_rng(seed).integers(-9000, 9000, int(seconds * RATE), dtype=np.int16)


@pytest.fixture
def record(tmp_path):
    def record(name, samples, **options):
        soundfile.write(tmp_path / name, samples, RATE, **options)
        return str(tmp_path / name)

    return record


def leaks_of(**subsets):
    split = {name: pd.DataFrame({"wav": list(map(str, own))}) for name, own in subsets.items()}
    found = find_leaks(split)[["first", "second", "recording", "twin"]]
    return set(found.itertuples(index=False, name=None))


def test_links_copies_and_conversions_are_twins(tmp_path, record):
    original, other = record("a.wav", sound(0)), record("b.wav", sound(1))
    (tmp_path / "link.wav").symlink_to(original)
    with soundfile.SoundFile(tmp_path / "tagged.wav", "w", RATE, 1) as tagged:
        tagged.title = "take 2"
        tagged.write(sound(0))
    twins = [
        original,
        str(tmp_path / "link.wav"),
        str(tmp_path / "tagged.wav"),
        str(shutil.copy(original, tmp_path / "copy.wav")),
        record("a.flac", sound(0)),
        record("stereo.aiff", np.stack([sound(0)] * 2, axis=1)),
    ]
    found = leaks_of(train=[original], test=[other, *twins])
    assert found == {("train", "test", twin, original) for twin in twins}


@pytest.mark.parametrize("name", ["a.ogg", "a.mp3"])
def test_a_lossy_file_saved_as_wav_is_its_twin(record, name):
    lossy = record(name, sound(0, 2))
    copy = record("a.wav", soundfile.read(lossy)[0], subtype="PCM_16")
    assert leaks_of(train=[lossy], test=[copy]) == {("train", "test", copy, lossy)}


def test_recordings_that_share_a_length_and_a_silent_middle_are_not_twins(record):
    clips = [np.concatenate([np.zeros(40 * RATE, np.int16), sound(seed)]) for seed in (0, 1)]
    assert not leaks_of(train=[record("a.wav", clips[0])], test=[record("b.wav", clips[1])])


def test_dev_is_compared_too_but_tests_are_not_compared_with_each_other(record):
    a, b, c = (record(f"{seed}.wav", sound(seed)) for seed in range(3))
    assert leaks_of(train=[a], dev=[a, b], test=[b, c], test_far=[c]) == {
        ("train", "dev", a, a),
        ("dev", "test", b, b),
    }


def test_either_recording_of_a_pair_leaks_its_row(record):
    a, b, c, copy = (record(f"{n}.wav", sound(seed)) for n, seed in enumerate([0, 1, 2, 0]))
    test = pd.DataFrame({"wav": [b, b], "wav_2": [c, copy]}, index=[7, 9])
    leaks = find_leaks({"train": pd.DataFrame({"wav": [a]}), "test": test})
    assert leaks["row"].tolist() == [9]
    assert leak_problems(leaks) == [
        f"test.csv: 1 recordings are in train.csv too, such as {copy}, which repeats {a}"
    ]


def test_unreadable_files_are_known_by_their_paths(tmp_path):
    lost, empty, also_empty = (str(tmp_path / f"{name}.wav") for name in "abc")
    for name in "bc":
        (tmp_path / f"{name}.wav").touch()
    found = leaks_of(train=[lost, empty], test=[lost, also_empty])
    assert found == {("train", "test", lost, lost)}


def test_stretches_leak_where_they_overlap_in_a_file_or_its_copy(record):
    samples = sound(0, 100)
    talk, copy = record("talk.wav", samples), record("talk.flac", samples)
    trained = f"{talk}#t=70,72"
    leaked = [
        f"{talk}#t=71,73",
        f"{copy}#samples={69 * RATE},{71 * RATE}",
        record("cut out.wav", samples[70 * RATE : 72 * RATE]),
    ]
    apart = [f"{talk}#t=72,74", f"{talk}#t=68,70.05", f"{record('b.wav', sound(1, 100))}#t=70,72"]
    found = leaks_of(train=[trained], test=leaked + apart)
    assert found == {("train", "test", one, trained) for one in leaked}


def test_the_audit_and_the_k_shot_grid_see_a_converted_copy(record):
    files = record("a.wav", sound(0)), record("a.flac", sound(0)), record("b.wav", sound(1))
    subsets = Subsets(*(pd.DataFrame({"wav": [f], "intent": "on", "duration": 1}) for f in files))
    assert audit(subsets._asdict(), []).leaks.loc["recording"]["rows"].to_dict() == {
        ("train", "dev"): 1,
        ("train", "test"): 0,
        ("dev", "test"): 0,
    }
    with pytest.raises(InputError, match=r"a\.flac is a copy of .*a\.wav"):
        check_subsets(subsets)


def test_a_split_shares_out_one_files_stretches_but_never_parts_two_that_overlap():
    names = [
        f"/absent.wav#t={4 * n + late},{4 * n + late + 2}" for n in range(60) for late in (0, 1)
    ]
    table = pd.DataFrame({"ID": names, "wav": names, "intent": ["on", "on", "off", "off"] * 30})
    (split,) = split_table("mic", table.assign(microphone=["headset", "far"] * 60))
    assert all(len(part) for part in split.values())
    assert find_leaks(split).empty


SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9)), min_size=1, max_size=6)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SPANS, SPANS)
def test_the_search_for_overlaps_agrees_with_trying_every_pair(train, test):
    def name(start, length):
        return f"/absent.wav#t={start},{start + length}"

    found = leaks_of(train=[name(*one) for one in train], test=[name(*one) for one in test])
    expected = {name(a, m) for a, m in test for b, n in train if a < b + n and b < a + m}
    assert {recording for _, _, recording, _ in found} == expected


@pytest.mark.parametrize(("extension", "most_seconds"), [("wav", 4), ("flac", 2.1)])
def test_of_equally_long_recordings_only_copies_are_decoded_whole(
    record, monkeypatch, extension, most_seconds
):
    paths = [record(f"{number}.{extension}", sound(number % 39)) for number in range(40)]
    read, decoded = decoding.read_samples, []

    def counted(stretch):
        decoded.extend(pieces := read(stretch))
        return pieces

    monkeypatch.setattr(decoding, "read_samples", counted)
    assert leaks_of(train=paths[:30], test=paths[30:]) == {("train", "test", paths[39], paths[0])}
    assert 2 < sum(piece.seconds for piece in decoded) < most_seconds
