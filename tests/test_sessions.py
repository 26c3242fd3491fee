"""Recordings as they come: sessions, names in a pattern, and folders the wrong way round."""

import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.audio.speech import SpeechOnly
from slurpfood.enrolment.corpus import read_recordings
from slurpfood.enrolment.levels import check_levels
from slurpfood.enrolment.recordings import default_classifier
from slurpfood.enrolment.takes import Take, as_takes
from slurpfood.paths import ROOT
from slurpfood_prep.errors import InputError
from slurpfood_prep.patterns import read_names
from slurpfood_prep.stretches import Stretch

RECORDINGS = sorted((ROOT / "corpora/quickstart/slurp_real").glob("*-headset.opus"))
TAKE = SpeechOnly()(load_audio(RECORDINGS[0]))[:SAMPLE_RATE]
STARTS = [1, 4, 7, 10]
ORDER = ["open", "open", "close", "close"]


def record(folder, *places, samples=TAKE):
    for place in places:
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / place, samples, SAMPLE_RATE)
    return folder


def record_session(folder, *places):
    """Four takes of a second, at `STARTS`."""
    return record(folder, *places, samples=np.tile(np.pad(TAKE, SAMPLE_RATE), 4))


def write_labels(path, offset=0, length=1, names=ORDER):
    lines = zip(np.add(STARTS, offset), names, strict=False)
    path.write_text("".join(f"{start}\t{start + length}\t{name}\n" for start, name in lines))


def assert_has_the_takes(rows):
    spans = np.array([Stretch.of(wav)[2:] for wav in rows["wav"]])
    assert spans == pytest.approx(np.c_[STARTS, np.add(STARTS, 1)], abs=0.4)
    assert rows["intent"].tolist() == ORDER


def pairs(rows):
    return set(zip(rows["speaker"], rows["intent"], strict=True))


def test_sessions_and_single_takes_share_a_folder(tmp_path):
    record_session(tmp_path, "anna.wav", "anna.ogg", "bo/day 1.flac")
    record(tmp_path, "cy/open/1.wav", "cy/close/1.wav")
    write_labels(tmp_path / "Anna.txt")
    write_labels(tmp_path / "bo/day 1.txt", names=["Open", "Open", "close", "close"])
    rows = read_recordings(tmp_path)
    assert pairs(rows) == {(speaker, one) for speaker in ("anna", "bo", "cy") for one in ORDER}
    assert_has_the_takes(rows[rows["speaker"] == "anna"])
    assert np.allclose(load_audio(rows["wav"][2]), load_audio(tmp_path / "cy/open/1.wav"))
    assert_has_the_takes(read_recordings(tmp_path / "anna.wav"))


@pytest.mark.parametrize("offset", [-0.9, -0.2, 0.5, 1.4, 2.2])
def test_a_point_label_marks_the_take_before_around_or_after_it(tmp_path, offset):
    write_labels(record_session(tmp_path, "anna.wav") / "anna.txt", offset, length=0)
    assert_has_the_takes(read_recordings(tmp_path))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("1\t1\topen\n1.5\t1.5\tclose\n", "no take of their own"),
        ("1\t2\topen\n4\t5\t\n", r"name or delete.*\n.*0:04.0"),
        ("1\t2\topen\n5\t4\tclose\n", "end before they start"),
        ("1000\t2000\topen\n4000\t5000\tclose\n", "the file ends earlier"),
    ],
)
def test_labels_that_cannot_be_right_are_refused(tmp_path, labels, message):
    (record_session(tmp_path, "anna.wav") / "anna.txt").write_text(labels)
    with pytest.raises(InputError, match=message):
        read_recordings(tmp_path)


def test_no_session_is_passed_over_or_labelled_twice(tmp_path):
    write_labels(record_session(tmp_path, "anna.wav", "bo.wav") / "anna.txt")
    with pytest.raises(InputError, match=r"(?s)labels of the same name.*bo\.wav"):
        read_recordings(tmp_path)
    write_labels(tmp_path / "anna.labels.txt")
    with pytest.raises(InputError, match="both label it"):
        read_recordings(tmp_path / "anna.wav")


@pytest.mark.parametrize(
    ("name", "text", "takes"),
    [
        ("commands.txt", "open\r\nopen\r\n\r\nclose\r\nclose", 1),
        ("Commands.txt", "1. open\n2. close\n", 2),
        ("commands.txt", "Commands:\n1\topen\n2、close\n", 2),
        ("anna.txt", "open, close", 2),
    ],
)
def test_a_list_labels_the_takes_in_order(tmp_path, name, text, takes):
    (record_session(tmp_path, "anna.wav") / name).write_text(text, "utf-16")
    assert_has_the_takes(rows := read_recordings(tmp_path, takes=takes))
    (tmp_path / name).unlink()
    assert read_recordings(tmp_path).equals(rows)  # from the labels that were written


def test_our_labels_follow_the_list_until_they_are_edited(tmp_path):
    folder, commands = record_session(tmp_path / "in", "anna.wav"), tmp_path / "order"
    for order in (ORDER[::-1], ORDER):
        commands.write_text("\n".join(order))
        assert read_recordings(folder, commands=commands)["intent"].tolist() == order
    labels = folder / "anna.labels.txt"
    labels.write_text(edited := labels.read_text().replace("close", "shut"))
    assert set(read_recordings(folder, commands=commands)["intent"]) == {"open", "shut"}
    assert labels.read_text() == edited


def test_a_count_that_is_off_is_explained_and_can_be_mended(tmp_path):
    commands = record_session(tmp_path, "anna.wav") / "commands.txt"
    for text, advice in {
        "a\nb": "--takes=2",
        "a\n" * 5: "run together",
        "a\nb\nc": "cough",
    }.items():
        commands.write_text(text)
        with pytest.raises(InputError, match=f"4 takes were found.*{advice}.*anna.labels.txt"):
            read_recordings(tmp_path)
    labels = tmp_path / "anna.labels.txt"
    labels.write_text(edited := labels.read_text().partition("\n")[2])
    rows = read_recordings(tmp_path)
    assert rows["intent"].tolist() == ["a", "b", "c"]
    assert Stretch.of(rows["wav"][0]).start == pytest.approx(4, abs=0.4)
    assert labels.read_text() == edited


def test_a_note_is_no_list_and_a_file_that_is_not_ours_is_never_replaced(tmp_path):
    (record_session(tmp_path, "anna.wav") / "anna.txt").write_text("Anna, 54")
    (tmp_path / "commands.txt").write_text("open\nclose")
    assert_has_the_takes(read_recordings(tmp_path, takes=2))
    for text in ("0:01.0\t0:02.0\topen", "open\nclose"):
        (labels := tmp_path / "anna.labels.txt").write_text(text)
        with pytest.raises(InputError, match=r"anna\.labels\.txt"):
            read_recordings(tmp_path, takes=2)
        assert labels.read_text() == text


@pytest.mark.parametrize("pause", [0.3, 0.6])
def test_quick_repeats_are_not_joined_to_fit_the_list(pause):
    starts = [6 * command + (0.7 + pause) * take for command in range(3) for take in range(3)]
    assert len(as_takes([Take(start, start + 0.7) for start in starts], 3)) == 9


def test_a_part_that_all_names_share_joins_no_intent(tmp_path):
    def read(name, pattern="{intent}_{speaker}_{take}"):
        names = [name.format(intent, speaker) for intent in ("go", "stop") for speaker in "12"]
        return [reading.intent for reading in read_names(names, pattern, tmp_path)]

    assert read("{}_speaker_{}_1") == ["go", "go", "stop", "stop"]
    with pytest.raises(InputError, match="unclear"):
        read("{}_s{}_take_1")
    with pytest.raises(InputError, match="unclear"):
        read("speaker_{1}_{0}_1", "{speaker}_{intent}_{take}")


def test_all_that_a_lone_speakers_names_share_is_her_name(tmp_path):
    def read(pattern, *intents):
        names = [pattern.format(speaker="mary_ann", intent=one, take=1) for one in intents]
        return read_names(names, pattern, tmp_path) == [("mary_ann", one) for one in intents]

    assert read("{intent}_{speaker}_{take}", "open", "close")
    assert read("{speaker}_{intent}_{take}", "open", "zoom_in", "zoom_out")
    with pytest.raises(InputError, match="unclear"):
        read("{speaker}_{intent}_{take}", "turn_on", "turn_off")


@given(st.lists(st.floats(0, 3), max_size=20), st.integers(1, 25))
def test_takes_cover_the_speech_in_order_and_never_span_a_long_pause(pauses, expected):
    speech = [Take(start, start + 1) for start in np.cumsum([0, *np.add(pauses, 1)])]
    takes = as_takes(speech, expected)
    assert (np.diff(np.ravel(takes)) > -1e-9).all()
    homes = [
        [take.start < run.start + 0.5 < take.end for take in takes].index(True) for run in speech
    ]
    assert all(np.diff(homes)[np.greater(pauses, 1.21)])


def test_a_split_take_does_not_stand_in_for_a_missing_one():
    speech = [Take(start, start + 0.5) for start in (0, 3, 3.7, 6, 9, 12, 15)]
    assert len(as_takes(speech, 7)) == len(as_takes(speech, 6)) == 6


def test_speech_commands_needs_no_pattern(tmp_path):
    record(tmp_path, "yes/0a7c_nohash_0.wav", "no/0a7c_nohash_1.wav", "_background_noise_/tap.wav")
    (tmp_path / "testing_list.txt").write_text("yes/0a7c_nohash_0.wav\n")
    assert pairs(read_recordings(tmp_path)) == {("0a7c", "yes"), ("0a7c", "no")}


@pytest.mark.parametrize(
    "pattern",
    [
        "{intent}_{speaker}_{take}.wav",
        "{speaker}_{intent}_{take}.wav",
        "{take} - {command} ({speaker}).wav",
        "{intent}/{speaker}/{take}.wav",
        "{speaker}-{intent}{take}.wav",
    ],
)
def test_names_may_hold_the_patterns_own_separator(tmp_path, pattern):
    said = {(s, i) for s in ("jo", "mary_ann") for i in ("zoom_in", "zoom_out", "go")}
    names = [pattern.format(speaker=s, intent=i, command=i, take=12) for s, i in said]
    assert pairs(read_recordings(record(tmp_path, *names), pattern)) == said


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (None, "--pattern"),
        ("{word}_{speaker}", "needs one {intent}"),
        ("{intent}-{speaker}", r"(?s)do not fit.*go_anna_f"),
        ("{intent}_{speaker}", "unclear which part"),
    ],
)
def test_names_that_cannot_be_read_are_refused(tmp_path, pattern, message):
    record(
        tmp_path, "go_anna_f.wav", "go_eva_f.wav", "stop_eva_f.wav", "go_tom_m.wav", "go_al_m.wav"
    )
    with pytest.raises(InputError, match=message):
        read_recordings(tmp_path, pattern)


def test_one_speaker_inside_the_commands_is_pointed_out(tmp_path):
    with pytest.raises(InputError, match="If anna is the speaker"):
        read_recordings(record(tmp_path, "open/anna/1.wav", "close/anna/1.wav"))


@pytest.mark.parametrize("corpus", ["arabic", "mandarin", "english_digits"])
def test_the_audio_shows_which_level_is_which(shared_data, tmp_path, corpus):
    for speaker in sorted((shared_data / "commands" / corpus).glob("*/"))[-2:]:
        for command in sorted(speaker.iterdir())[::3]:
            take = min(command.iterdir())
            for place in (
                ("right", speaker.name, command.name),
                ("wrong", command.name, speaker.name),
            ):
                tmp_path.joinpath(*place).mkdir(parents=True)
                shutil.copy(take, tmp_path.joinpath(*place))
    classifier = default_classifier("small", tmp_path / "cache")
    check_levels(read_recordings(tmp_path / "right"), classifier)
    with pytest.raises(InputError, match=r"outer folders .* are commands"):
        check_levels(read_recordings(tmp_path / "wrong"), classifier)
