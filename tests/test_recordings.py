import os
import sys
import unicodedata

import numpy as np
import pytest
import soundfile

from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import read_manifest, with_durations, write_manifest
from slurpfood_prep.recordings import read_folder


def record(folder, *places, seconds=0.5):
    for place in places:
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / place, np.zeros(int(8000 * seconds)), 8000, format="WAV")


def test_equal_file_names_do_not_collide_and_labels_stay_text(tmp_path):
    record(tmp_path, "007/NA/1.wav", "b, $5/खोलो/1.wav", "b, $5/خاموش/1.WAV", "007/NA/1.mp3")
    table = read_folder(tmp_path)
    assert table.columns.tolist() == ["ID", "duration", "wav", "speaker", "intent"]
    assert table["ID"].is_unique
    assert table["speaker"].tolist() == ["007", "007", "b, $5", "b, $5"]
    assert table["intent"].tolist() == ["NA", "NA", "خاموش", "खोलो"]
    assert set(table["duration"]) == {0.5}


def test_junk_changes_nothing(tmp_path):
    record(tmp_path, "a/open/1.wav", "a/close/1.wav")
    clean = read_folder(tmp_path)
    record(tmp_path, "__MACOSX/a/open/1.wav", ".Trash/1.wav")
    for junk in (".DS_Store", "a/notes.txt", "a/open/._1.wav", "a/open/Thumbs.db", "a/open/1.eaf"):
        (tmp_path / junk).write_text("junk")
    (tmp_path / "a" / "not recorded yet").mkdir()
    assert read_folder(tmp_path).equals(clean)


def test_spellings_that_look_alike_are_one_intent(tmp_path):
    decomposed = unicodedata.normalize("NFD", "fermé")
    record(tmp_path, "a/fermé/1.wav", f"b/{decomposed}/1.wav", "c/Fermé /1.wav", "d/ferme/1.wav")
    assert read_folder(tmp_path)["intent"].tolist() == ["fermé", "fermé", "fermé", "ferme"]


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("قف", "قف\N{RIGHT-TO-LEFT MARK}"),
        ("next one", "next \N{NO-BREAK SPACE}one"),
        ("lights on", "Lights_on"),
        ("ho'i", "ho\N{RIGHT SINGLE QUOTATION MARK}i"),
        ("می\N{ZERO WIDTH NON-JOINER}روم", "می روم"),
    ],
)
def test_another_keyboard_makes_no_new_intent(tmp_path, usual, other):
    record(tmp_path, f"a/{other}/1.wav", f"b/{usual}/1.wav", f"c/{usual}/1.wav")
    assert set(read_folder(tmp_path)["intent"]) == {usual}


def test_a_recording_is_found_whatever_its_extension(tmp_path):
    record(tmp_path, "a/open/take 1", "a/open/take 2.unknown", "a/open/take 3.txt")
    assert len(read_folder(tmp_path)) == 3


@pytest.mark.parametrize(
    ("place", "hint"), [("open/1.wav", "one speaker's"), ("zip/a/open/1.wav", r"mean .*zip\?")]
)
def test_a_missing_or_extra_level_gets_a_hint(tmp_path, place, hint):
    record(tmp_path, place)
    with pytest.raises(InputError, match=hint):
        read_folder(tmp_path)


def test_letter_case_is_a_contrast_where_one_speaker_has_both(tmp_path):
    record(tmp_path, "a/sip/1.wav", "a/Sip/2.wav", "b/Sip/1.wav")
    if len(list((tmp_path / "a").iterdir())) == 1:
        pytest.skip("this file system ignores letter case")
    assert read_folder(tmp_path)["intent"].tolist() == ["Sip", "sip", "Sip"]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    record(tmp_path, "elsewhere/open/1.wav", "corpus/a/open/1.wav")
    (tmp_path / "corpus/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "corpus/a/back").symlink_to(tmp_path / "corpus")
    assert read_folder(tmp_path / "corpus")["ID"].tolist() == ["a/open/1.wav", "b/open/1.wav"]


def test_every_unusable_recording_is_named_at_once(tmp_path):
    record(tmp_path, "a/open/good.wav")
    record(tmp_path, "a/open/long.wav", seconds=61)
    record(tmp_path, "a/open/short.wav", seconds=0.01)
    (tmp_path / "a/open/empty.m4a").touch()
    with pytest.raises(InputError, match=r"(?s)empty\.m4a.*long\.wav.*short\.wav") as error:
        read_folder(tmp_path)
    assert "good.wav" not in str(error.value)


@pytest.mark.parametrize("name", ["take.avi", "take.wmv", "take.MTS", "take"])
def test_a_broken_video_or_a_cut_off_recording_is_never_passed_over(tmp_path, name):
    record(tmp_path, "a/open/good.wav")
    cut = (tmp_path / "a/open/good.wav").read_bytes()[:3000]
    (tmp_path / "a/open" / name).write_bytes(bytes(3000) if "." in name else cut)
    with pytest.raises(InputError, match=f"{name}: .*cut off"):
        read_folder(tmp_path)


@pytest.mark.parametrize("place", ["open/1.wav", "1.wav", "day 1/a/open/1.wav"])
def test_a_misplaced_recording_is_named_beside_the_layout(tmp_path, place):
    record(tmp_path, place)
    with pytest.raises(InputError, match=r"(?s)<speaker>/<intent>.*1\.wav"):
        read_folder(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_corpus_inside_a_folder_named_in_another_encoding_is_read(tmp_path):
    record(tmp_path, "corpus/a/open/1.wav")
    folder = (tmp_path / "corpus").rename(tmp_path / os.fsdecode("fermé".encode("cp437")))
    write_manifest(read_folder(folder), tmp_path / "all.csv")
    assert with_durations(read_manifest(tmp_path / "all.csv"))[0]["duration"].tolist() == [0.5]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_name_in_another_encoding_is_refused(tmp_path):
    record(tmp_path, "a/open/1.wav")
    (tmp_path / "a/open").rename(tmp_path / "a" / os.fsdecode("fermé".encode("cp437")))
    with pytest.raises(InputError, match=r"(?s)rename these.*a/ferm"):
        read_folder(tmp_path)


def test_a_folder_without_recordings_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no recordings"):
        read_folder(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        read_folder(tmp_path / "absent")


@pytest.mark.parametrize(
    ("corpus", "speakers", "intents"),
    [("arabic", 14, 10), ("mandarin", 14, 8), ("german_sentences", 10, 10)],
)
def test_real_corpora(shared_data, corpus, speakers, intents):
    table = read_folder(shared_data / "commands" / corpus)
    assert table[["speaker", "intent"]].nunique().tolist() == [speakers, intents]
