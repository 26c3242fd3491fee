import numpy as np
import pytest
import soundfile

from slurpfood_prep.errors import InputError
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.grabo import read_grabo

FSC_COMMANDS = [
    "Kitchen lights on,activate,lights,kitchen",
    "Bedroom lights off,deactivate,lights,bedroom",
    '"It’s cold, heat the bathroom",increase,heat,washroom',
    "Quieter,decrease,volume,none",
    "Use Korean,change language,Korean,none",
    "Bedroom lights on,activate,lights,bedroom",
]
GRABO_COMMANDS = {
    1: ("move_rel", "<throttle>fast</throttle><distance>little</distance><direction/>"),
    29: ("lift", "<position> up </position>"),
    30: ("lift", "<position>down</position>"),
    31: ("approach", "<throttle>fast</throttle>"),
    33: ("grab", "<grabber>close</grabber>"),
    35: ("pointer", "<state>off</state>"),
}


def write_half_a_second(path, rate=16_000, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros((rate // 2, channels)), rate)


@pytest.fixture
def fsc(tmp_path):
    root = tmp_path / "fluent_speech_commands_dataset"
    (root / "data").mkdir(parents=True)
    for subset, speaker in {"train": "007", "valid": "NA", "test": "xK3"}.items():
        lines = [",path,speakerId,transcription,action,object,location"]
        for number, command in enumerate(FSC_COMMANDS):
            place = f"wavs/speakers/{speaker}/{number}.wav"
            write_half_a_second(root / place)
            lines.append(f"{number},{place},{speaker},{command}")
        (root / "data" / f"{subset}_data.csv").write_text("\n".join(lines), "utf-8")
    return root


@pytest.fixture
def grabo(tmp_path):
    root = tmp_path / "grabo" / "grabo"
    for speaker, preamble in {"pp10": "<info>a robot</info>", "pp2": ""}.items():
        for number, (action, slots) in GRABO_COMMANDS.items():
            voices, frames = (
                root / "speakers" / speaker / kind / f"recording{number}"
                for kind in ("spchdatadir", "framedir")
            )
            frames.mkdir(parents=True)
            for take in ("Voice", "Voice_16"):
                write_half_a_second(voices / f"{take}.wav", 44_100, channels=2)
                (frames / f"{take}.xml").write_text(
                    f"<framedesc>{preamble}<thisframe>\n {action}\n</thisframe>"
                    f"<data>{slots}</data></framedesc>"
                )
    return root


def test_fsc_keeps_its_slots_speakers_and_subsets(fsc):
    table = read_fsc(fsc)
    assert len(table) == 18
    assert table["ID"].is_unique
    assert "change language_Korean_none" in set(table["intent"])
    assert dict(zip(table["subset"], table["speaker"], strict=True)) == {
        "train": "007",
        "dev": "NA",
        "test": "xK3",
    }
    assert table.iloc[2].to_dict() == {
        "ID": "wavs/speakers/007/2.wav",
        "duration": 0.5,
        "wav": str(fsc / "wavs/speakers/007/2.wav"),
        "speaker": "007",
        "intent": "increase_heat_washroom",
        "action": "increase",
        "object": "heat",
        "location": "washroom",
        "transcript": "It’s cold, heat the bathroom",
        "subset": "train",
    }


def test_fsc_tasks_are_the_papers(fsc):
    two = {"activate_lights_kitchen", "deactivate_lights_bedroom"}
    four = two | {"increase_heat_washroom", "decrease_volume_none"}
    assert set(read_fsc(fsc.parent, 2)["intent"]) == two
    assert set(read_fsc(fsc.parent, 4)["intent"]) == four


def test_fsc_names_every_missing_recording(fsc):
    (fsc / "wavs/speakers/007/0.wav").unlink()
    (fsc / "wavs/speakers/NA/1.wav").write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)0\.wav: no such file.*1\.wav: the file is empty"):
        read_fsc(fsc, 2)


def test_grabo_tasks_join_the_commands_of_an_action(grabo, tmp_path):
    assert read_grabo(tmp_path, 2)["intent"].value_counts().to_dict() == {"lift": 8, "approach": 4}
    four = read_grabo(grabo, 4)
    assert set(four["intent"]) == {"approach", "lift", "grab", "pointer"}
    assert four["speaker"].unique().tolist() == ["pp2", "pp10"]
    assert four["ID"].is_unique
    assert set(four["duration"]) == {0.5}


def test_all_of_grabo_keeps_its_commands_apart(grabo):
    assert set(read_grabo(grabo)["intent"]) == {
        "move_rel_little_fast",
        "lift_up",
        "lift_down",
        "approach_fast",
        "grab_close",
        "pointer_off",
    }


def test_grabo_names_every_unreadable_frame(grabo):
    frames = grabo / "speakers/pp2/framedir"
    (frames / "recording1/Voice.xml").unlink()
    (frames / "recording29/Voice.xml").write_text("<framedesc>")
    (frames / "recording30/Voice.xml").write_text("<framedesc/>")
    with pytest.raises(InputError, match=r"(?s)recording1.*recording29.*recording30.*no action"):
        read_grabo(grabo)


@pytest.mark.parametrize("tag", ["thisFrame", "THISFRAME", "frametype"])
def test_grabos_action_is_read_however_its_tag_is_spelt(grabo, tag):
    expected = read_grabo(grabo)
    for frame in grabo.glob("speakers/pp2/framedir/*/*.xml"):
        frame.write_text(frame.read_text().replace("thisframe", tag))
    assert read_grabo(grabo).equals(expected)


@pytest.mark.parametrize("read", [read_fsc, read_grabo])
def test_a_folder_without_the_corpus_says_where_to_get_it(read, tmp_path):
    with pytest.raises(InputError, match=r"Download and unpack .*https://"):
        read(tmp_path / "nothing")


def test_a_task_that_the_paper_lacks_is_refused(fsc):
    with pytest.raises(InputError, match="2, 4 or all, not 3"):
        read_fsc(fsc, 3)
