import csv
import json
import os
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from speechbrain.dataio.dataio import load_data_csv

from slurpfood.audio import decode
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import (
    check_spelling,
    read_manifest,
    with_durations,
    without_blank_durations,
    write_manifest,
)
from slurpfood_prep.split_folder import read_split, write_split
from slurpfood_prep.tables import read_table, write_table

CLEAN = """\
ID,duration,wav,speaker,intent,transcript
a,1.25,anna/1.wav,Anna,öffnen,"mach auf, bitte"
b,0.5,bo/1.wav,Bo,close door,shut it
"""
SEMICOLONS = """\
ID;duration;wav;speaker;intent;transcript
a;1,25;anna/1.wav;Anna;öffnen;mach auf, bitte
b;0,5;bo/1.wav;Bo;close door;shut it
"""
AS_PEOPLE_SAVE_IT = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": SEMICOLONS,
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "header case": CLEAN.replace("ID,duration,wav,speaker", " Id ,Duration,WAV, Speaker"),
    "spaces": SEMICOLONS.replace(";", " ; "),
    "spaces before quotes": CLEAN.replace(',"mach', ', "mach'),
    "no-break space": CLEAN.replace("close door", "close\N{NO-BREAK SPACE}door"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
    "title": "Recordings, wav files; May\n\n" + CLEAN,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "backslashes": CLEAN.replace("/", "\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
}


@pytest.fixture
def read(tmp_path):
    def read_content(content):
        path = tmp_path / "manifest.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(path)

    return read_content


def test_a_clean_manifest(read, tmp_path):
    assert read(CLEAN).iloc[0].to_dict() == {
        "ID": "a",
        "duration": 1.25,
        "wav": str(tmp_path / "anna" / "1.wav"),
        "speaker": "Anna",
        "intent": "öffnen",
        "transcript": "mach auf, bitte",
    }


@pytest.mark.parametrize("habit", AS_PEOPLE_SAVE_IT)
def test_the_way_it_was_saved_changes_nothing(read, habit):
    pd.testing.assert_frame_equal(read(AS_PEOPLE_SAVE_IT[habit]), read(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("ID,wav\n", "no rows"),
        (CLEAN.replace(",wav", ",sound"), "no column is named wav in 'ID,duration,sound"),
        (CLEAN.replace("speaker", "Intent"), "named twice:\n  intent"),
        (CLEAN.encode("cp1252"), 'line 2 is not UTF-8. Save it as "CSV UTF-8"'),
        (CLEAN.replace('"', ""), "line 2 has 7 cells, not 6"),
        (CLEAN.replace("Bo,", ""), "line 3 has 5 cells, not 6"),
        (CLEAN.replace('bitte"', "bitte"), "line 2 has a stray quotation mark"),
        ("Title\n\n" + CLEAN.replace("b,0.5", "a,0.5"), "line 5: ID 'a' is already on line 4"),
        (CLEAN.replace("close door", ""), "line 3: intent is empty"),
        (CLEAN.replace("0.5", "0:30"), "line 3: duration '0:30' is not a number"),
        (CLEAN.replace("0.5", "-1"), "line 3: duration '-1' is not a number"),
        (CLEAN.replace("close door", "Öffnen"), "line 3: intent 'Öffnen' is also spelt 'öffnen'"),
        (CLEAN.replace("Bo,", "Ａｎｎａ,"), "line 3: speaker 'Ａｎｎａ' is also spelt 'Anna'"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"(?s)manifest.csv.*{message}"):
        read(content)


def test_whole_numbers_that_pandas_wrote_with_a_point_name_the_same_sentence(read):
    table = read("wav,sentence_id,intent\na,12.0,1.0\nb,12,1\nc,1.10,1\n")
    assert table["sentence_id"].tolist() == ["12", "12", "1.10"]
    assert table["intent"].tolist() == ["1.0", "1", "1"]


def test_a_row_that_holds_the_word_wav_is_not_the_header(read):
    assert read('wav,format,note\n1.wav,wav,"a, b, c"\n')["note"].tolist() == ["a, b, c"]


def test_awkward_labels_and_text_survive(tmp_path):
    labels = ["007", "7", "NA", "null", "1e3", "tʰaː", "thaː", "खोलो", "$5", "{noise}", "a,b", "=x"]
    names = [str(tmp_path / f"a $b, ü {index}.wav") for index in range(len(labels))]
    table = pd.DataFrame({"ID": labels, "duration": 1.0, "wav": names, "intent": labels})
    write_manifest(table, tmp_path / "manifest.csv")
    pd.testing.assert_frame_equal(read_manifest(tmp_path / "manifest.csv"), table)


def test_paths_alone_are_enough_and_equal_file_names_do_not_collide(read, tmp_path):
    for speaker, samples in {"anna": 8000, "bo": 4000}.items():
        (tmp_path / speaker).mkdir()
        soundfile.write(tmp_path / speaker / "1.wav", np.zeros(samples), 16000)
    table = read("wav,scenario,action\nanna/1.wav,alarm,set\nbo/1.wav,alarm,query\n")
    assert table["ID"].tolist() == ["anna/1.wav", "bo/1.wav"]
    assert table["duration"].isna().all()  # reading opens no audio
    assert without_blank_durations(table.assign(duration=[9, np.nan]))["duration"].tolist() == [
        9,
        0.25,
    ]
    assert table["intent"].tolist() == ["alarm_set", "alarm_query"]

    pairs = read("wav,wav_2\nanna/1.wav,bo/1.wav\nanna/1.wav,lost.wav\nbo/1.wav,lost.wav\n")
    measured, problems = with_durations(pairs)
    assert measured["duration"].tolist() == [0.75, 0, 0]
    assert problems == [f"{tmp_path / 'lost.wav'}: no such file"]


def test_a_file_is_found_in_either_normal_form(read, tmp_path):
    soundfile.write(tmp_path / unicodedata.normalize("NFD", "é.wav"), np.zeros(8000), 16000)
    assert with_durations(read("wav\né.wav\n"))[0]["duration"].tolist() == [0.5]


def test_speechbrain_reads_what_we_write(read, tmp_path):
    write_manifest(read(CLEAN), tmp_path / "out.csv")
    rows = load_data_csv(tmp_path / "out.csv")
    assert (rows["a"]["duration"], rows["a"]["transcript"]) == (1.25, "mach auf, bitte")


@given(st.lists(st.text("=+-@'\", ;\t\r\n|aé", max_size=6), min_size=1, max_size=8))
def test_text_reads_back_unchanged_and_is_never_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(pd.DataFrame({"score": -0.5, "=text": texts}), path)
    assert read_table(path)["=text"].tolist() == texts
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert not any(text.startswith(tuple("=+-@\t\r")) for _, text in rows)
    assert {score for score, _ in rows[1:]} == {"-0.5"}


@given(st.lists(st.text('", \na', max_size=5), min_size=3, max_size=3))
def test_a_cell_whose_lines_look_like_rows_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    texts = ["\n".join(f"x{text},y" for text in texts), "b\nc,d"]
    write_table(pd.DataFrame({"ID": ["1", "2"], "text": texts}), path)
    assert read_table(path)["text"].tolist() == texts


QUOTED_SPEECH = [
    ['"wake me', "what is on", 'the screen is 12"', "stop"],
    ['"Hello" she said', "stop"],
    ["stop", '"never closed'],
]


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("texts", QUOTED_SPEECH)
def test_quotation_marks_in_a_file_that_quotes_no_cells_are_text(read, texts, separator):
    lines = ["wav,transcript", *(f"{number}.wav,{text}" for number, text in enumerate(texts))]
    assert read("\n".join(lines).replace(",", separator))["transcript"].tolist() == texts


def test_quoted_cells_between_tabs_are_still_understood(read):
    table = read('wav\ttranscript\n1.wav\t"a ""big""\nscreen"\n2.wav\t"yes, please"\n')
    assert table["transcript"].tolist() == ['a "big"\nscreen', "yes, please"]


def test_stray_quotation_marks_never_swallow_the_rows_between_them(read):
    with pytest.raises(InputError, match=r"line 2 has a stray quotation mark .*line 4"):
        read('wav,transcript\n1.wav,"wake me\n2.wav,stop\n3.wav,it is 12"\n')


@pytest.mark.parametrize(
    ("column", "other"),
    [
        ("object", "Done"),
        ("location", "done."),
        ("intent", "done\N{RIGHT-TO-LEFT MARK}"),
        ("intent", "do\N{ZERO WIDTH NON-JOINER}ne"),
        ("speaker", "\N{ZERO WIDTH NO-BREAK SPACE}done"),
    ],
)
def test_two_spellings_are_refused_in_a_file_and_across_a_split(read, tmp_path, column, other):
    with pytest.raises(InputError, match=f"line 3: {column} .* is also spelt 'done'"):
        read(f"wav,{column}\n1.wav,done\n2.wav,{other}\n")
    assert len(read_manifest(tmp_path / "manifest.csv", of_a_run=True)) == 2
    for name, cell in {"train": "done", "dev": "done", "test": other}.items():
        (tmp_path / f"{name}.csv").write_text(f"wav,{column}\n{name}.wav,{cell}\n", "utf-8")
    with pytest.raises(InputError, match=r"test\.csv, ID test\.wav: .* 'done' \(.*train\.csv"):
        read_split(tmp_path)


def test_any_other_column_is_free_text_until_it_is_used_as_a_label(read):
    table = read("wav,transcript,drink\n1.wav,Tea.,Tea\n2.wav,tea,tea\n")
    with pytest.raises(InputError, match="drink 'tea' is also spelt 'Tea'"):
        check_spelling({"train.csv": table}, ["drink"])


@pytest.fixture
def talk(tmp_path):
    samples = np.random.default_rng(0).uniform(-1, 1, 90 * 16_000).astype(np.float32)
    soundfile.write(tmp_path / "talk.wav", samples, 16_000, subtype="FLOAT")
    return samples


@pytest.mark.parametrize(
    "content",
    [
        "wav,start,stop\ntalk.wav,8000,24000\ntalk.wav,1424000,1424000\n",
        "wav,Start,Stop,duration\ntalk.wav,8000.0,24000.0,90\ntalk.wav,1424000,,90\n",
        "wav,start,end\ntalk.wav,0.5,1.5\ntalk.wav,89,90.01\n",
        "wav;start;end\ntalk.wav;0,5;1,5\ntalk.wav;89;\n",
    ],
)
def test_a_row_with_bounds_is_that_stretch_and_stays_so(read, tmp_path, talk, content):
    table = without_blank_durations(read(content))
    assert table["duration"].tolist() == [1, 1]
    assert np.array_equal(decode(table["wav"][0]), talk[8000:24000])
    assert np.array_equal(decode(table["wav"][1]), talk[-16000:])
    write_manifest(table, tmp_path / "again.csv")
    assert set(read_table(tmp_path / "again.csv")["wav"]) == {str(tmp_path / "talk.wav")}
    pd.testing.assert_frame_equal(read_manifest(tmp_path / "again.csv"), table)


def test_pairs_whole_files_and_both_units_survive_in_one_manifest(read, tmp_path):
    pairs = read("wav,start,stop,wav_2,start_2,end_2\na,1,900,a,2,3\nb,,,b,0,1\n")
    assert pairs["ID"].tolist() == ["a#samples=1,900+a#t=2,3", "b+b#t=0,1"]
    mixed = pairs.assign(wav=[pairs["wav"][0], pairs["wav_2"][1]])
    for table in (pairs, mixed):
        write_manifest(table, tmp_path / "again.csv")
        pd.testing.assert_frame_equal(read_manifest(tmp_path / "again.csv"), table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("wav,start,stop\na,0.5,1.5\n", "line 2: start '0.5' is not a sample"),
        ("wav,start,end\na,0:01,0:02\n", "line 2: start '0:01' is not a number of seconds"),
        ("wav,start,end\na,-1,2\n", "line 2: start '-1' is not a number of seconds"),
        ("wav,start,end\na,n/a,2\n", "line 2: start is empty, though end is not"),
        ("wav,start,end\na,3,2\n", "line 2: end is not after start"),
        ("wav,start,duration\na,3,2\n", "start needs stop"),
        ("wav,start,stop,end\na,1,2,3\n", "Keep one of them"),
    ],
)
def test_doubtful_bounds_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_stretch_past_the_end_of_its_file_is_named(read, talk):
    _, problems = with_durations(read("wav,start,end\ntalk.wav,8000,24000\ntalk.wav,89,95\n"))
    assert ["the file ends earlier, at 90.00 s" in line for line in problems] == [True, True]


def test_a_start_and_an_end_that_are_words_are_labels(read):
    assert read("wav,start,end\na,Oslo,Rome\n")[["start", "end"]].to_numpy().tolist() == [
        ["Oslo", "Rome"]
    ]


def test_speechbrains_json_split(tmp_path, talk):
    folder = tmp_path / "results" / "save"
    folder.mkdir(parents=True)
    for second, name in enumerate(["train", "valid", "test"]):
        wav = {"file": "{data_root}/talk.wav", "start": 16_000 * second + 1, "stop": 64_000}
        entries = {
            "007": {"wav": wav, "length": 1.5, "intent": 7, "words": "{noise} $5"},
            "b": {"wav": "{data_root}/talk.wav", "intent": "NA", "words": None},
        }
        (folder / f"{name}.json").write_text(json.dumps(entries))
    split = read_split(folder)
    assert list(split) == ["train", "dev", "test"]
    assert split["dev"][["ID", "intent", "words"]].to_numpy().tolist() == [
        ["007", "7", "{noise} $5"],
        ["b", "NA", ""],
    ]
    assert np.array_equal(decode(split["dev"]["wav"][0]), talk[16_001:64_000])
    assert split["dev"]["wav"][1] == str(tmp_path / "talk.wav")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": {"wav": "1.wav"}, "a": {"wav": "2.wav"}}', "given twice:\n  a"),
        ('{"a": {"wav": {"files": ["l.wav", "r.wav"]}}}', '"wav" that is one file:\n  a'),
        ('{"a": {"wav": "1.wav", "intent": ""}}', "entry 1: intent is empty"),
        ("[1]", "a JSON manifest is"),
        ('{"a": ', "cannot be read as JSON"),
        ("{}", "no rows"),
    ],
)
def test_a_wrong_json_manifest_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "all.json").write_text(content)
    with pytest.raises(InputError, match=f"(?s)all.json.*{message}"):
        read_manifest(tmp_path / "all.json")


@pytest.mark.parametrize("root", ["$data_root", "${data_root}", "{data_root}", "$data_folder"])
def test_the_data_root_is_the_given_folder_or_the_manifests_own(read, tmp_path, root):
    content = f"wav\n{root}/1.wav\n"
    assert read(content)["wav"][0] == str(tmp_path / root / "1.wav")
    for folder in (tmp_path, tmp_path / "data"):
        folder.mkdir(exist_ok=True)
        (folder / "1.wav").touch()
    assert read(content)["wav"][0] == str(tmp_path / "1.wav")
    given = read_manifest(tmp_path / "manifest.csv", data_root=tmp_path / "data")
    assert given["wav"][0] == str(tmp_path / "data" / "1.wav")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_manifest_in_a_folder_whose_name_is_not_utf_8(tmp_path, talk):
    folder = tmp_path / os.fsdecode("donnée #1 %41".encode("cp1252"))
    folder.mkdir()
    (tmp_path / "talk.wav").rename(folder / "talk.wav")
    (folder / "all.csv").write_text("wav,start,end\ntalk.wav,1,2\n")
    write_manifest(read_manifest(folder / "all.csv"), tmp_path / "copy.csv")
    (cell,) = read_manifest(tmp_path / "copy.csv")["wav"]
    assert np.array_equal(decode(cell), talk[16_000:32_000])


def test_writing_a_split_again_keeps_a_manifest_that_was_edited(read, tmp_path):
    split, folder = dict.fromkeys(["train", "dev", "test"], read(CLEAN)), tmp_path / "split"
    write_split(split, folder, {})
    (folder / "test.csv").write_text("my corrections")
    write_split(split, folder, {})
    assert [path.read_text() for path in folder.glob("kept_*/*")] == ["my corrections"]
    assert len(read_split(folder)["test"]) == 2
