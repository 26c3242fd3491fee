from pathlib import Path

import pytest
from praatio import textgrid
from pympi import Eaf

from slurpfood_prep.annotations import holds_labels, read_labels
from slurpfood_prep.errors import InputError

LABELS = [(0.5, 1.25, "افتح"), (2.0, 2.75, 'say "hi"')]
CLEAN = '0.500000\t1.250000\tافتح\n2.000000\t2.750000\tsay "hi"\n'
WAV = Path("anna.wav")


def write_textgrid(path, form="long_textgrid", **tiers):
    grid = textgrid.Textgrid()
    for name, labels in tiers.items():
        kind = textgrid.PointTier if labels and len(labels[0]) == 2 else textgrid.IntervalTier
        grid.addTier(kind(name, labels, 0, 3))
    grid.save(str(path), form, includeBlankSpaces=True)
    return path


def elan(tier="words"):
    document = Eaf()
    document.add_tier(tier)
    for start, end, text in reversed(LABELS):
        document.add_annotation(tier, int(1000 * start), int(1000 * end), text)
    return document


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(".", ",").encode(),
        CLEAN.replace("\t", "  ").encode(),
        CLEAN.replace("\n", "\n\\\t120.5\t-1.000000\n").encode(),
        f"Anna, 3 May\nstart\tend\tlabel\n{CLEAN}\n\t\t\n".encode(),
        "".join(reversed(CLEAN.splitlines(keepends=True))).encode(),
    ],
    ids=["clean", "bom", "utf-16", "commas", "spaces", "spectral", "titles", "two tracks"],
)
def test_audacity_labels_as_people_save_them(tmp_path, content):
    (path := tmp_path / "anna.TXT").write_bytes(content)
    assert holds_labels(path)
    assert read_labels(path, WAV) == LABELS


@pytest.mark.parametrize("line", ["3.0\tclose", "0:03\t0:04\tclose"])
def test_a_broken_line_is_named_wherever_it_is(tmp_path, line):
    for number, text in {1: f"{line}\n{CLEAN}", 3: CLEAN + line}.items():
        (path := tmp_path / "anna.txt").write_text(text, "utf-8")
        with pytest.raises(InputError, match=f"line {number}: .*close"):
            read_labels(path, WAV)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le"])
def test_textgrids_long_and_short_in_any_unicode(tmp_path, form, encoding):
    path = write_textgrid(tmp_path / "anna.TextGrid", form, empty=[], words=LABELS)
    text = path.read_text("utf-8").rstrip().replace("\n", "\r\n")
    path.write_bytes(("\ufeff" + text).encode(encoding))
    assert read_labels(path, WAV) == LABELS


def test_one_of_several_tiers_must_be_named(tmp_path):
    path = write_textgrid(tmp_path / "a.TextGrid", words=LABELS, notes=[(1.0, "cough")])
    for wanted in ([], ["wrds"]):
        with pytest.raises(InputError, match=r"(?s)--tier.*words: افتح.*notes: cough"):
            read_labels(path, WAV, wanted)
    assert read_labels(path, WAV, ["other", "Words"]) == LABELS
    assert read_labels(path, WAV, ["notes"]) == [(1, 1, "cough")]
    assert read_labels(write_textgrid(path, notes=[(1.0, "x")], Commands=LABELS), WAV) == LABELS


def test_silent_is_a_pause_only_where_no_pause_is_blank(tmp_path):
    labels = [(0, 1, "silent"), (1, 2, "open"), (2, 3, "<sil>")]
    path = tmp_path / "a.TextGrid"
    assert read_labels(write_textgrid(path, words=labels), WAV) == labels[1:2]
    assert read_labels(write_textgrid(path, words=labels[:2]), WAV) == labels[:2]


def test_elan_tiers_may_hang_from_others(tmp_path):
    document = elan("words@anna")
    document.add_tier("phrase")
    document.tiers["words@anna"][2]["PARENT_REF"] = "phrase"
    document.add_tier("gloss", parent="words@anna")
    document.add_ref_annotation("gloss", "words@anna", 1000, "open")
    document.to_file(path := tmp_path / "anna.eaf")
    assert read_labels(path, WAV, ["words"]) == LABELS
    assert read_labels(path, WAV, ["gloss"]) == [(0.5, 1.25, "open")]


def test_elans_offset_for_the_recording_is_added(tmp_path):
    document = elan()
    document.add_linked_file("file:///C:/field%20work/anna.mp4", mimetype="video", time_origin=9000)
    document.add_linked_file("file:///C:/field%20work/anna.wav", time_origin=2000)
    document.to_file(path := tmp_path / "anna.eaf")
    assert [label.start for label in read_labels(path, WAV)] == [2.5, 4]


@pytest.mark.parametrize("name", ["anna.eaf", "anna.TextGrid"])
def test_a_file_of_another_kind_is_one_message(tmp_path, name):
    (tmp_path / name).write_text("<notes>")
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        read_labels(tmp_path / name, WAV)
