"""The default encoders and constants on people's speech. A floor is a little under today's figure.

The Italian telephone prompts are Debian's `asterisk-core-sounds-it-gsm` (Carlo Flora) and
`asterisk-prompt-it-menardi-gsm` (Paola Dal Zot and Marco Menardi, www.voip.ammdomus.it).
`.ci/run` fetches them.
"""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from slurpfood.audio import SAMPLE_RATE, as_clip, load_audio
from slurpfood.audio.noise import simulated_noise, with_noise
from slurpfood.audio.speech import SpeechOnly
from slurpfood.enrolment.recordings import default_classifier, enrol
from slurpfood.inference import Recogniser
from slurpfood_prep.recordings import read_folder

PROMPTS = Path(os.environ.get("SLURPFOOD_TEST_PROMPTS", "/usr/share/asterisk/sounds"))
WOMAN, MAN = "it_IT_f_Menardi", "it_IT_m_Carlo"
DAYS_AND_MONTHS = [f"digits/day-{n}" for n in (0, 1, 3, 6)] + [
    f"digits/mon-{n}" for n in (0, 2, 7, 9)
]
NUMBERS = [f"digits/{n}" for n in (*range(20), 30, 40, 50, 60)]
SENTENCES = ["vm-intro", "conf-onlyperson", "agent-pass", "auth-incorrect", "vm-nobodyavail"]


def enrolled(recordings, folder, *encoders):
    model, _ = enrol(recordings, *(default_classifier(e, folder / "cache") for e in encoders))
    model.save(folder / "model", card="")
    return Recogniser(folder / "model")


def share_right(recogniser, clips, intents):
    answers = recogniser.recognise_clips(list(map(as_clip, clips)))
    return np.mean(
        [answer.intent == intent for answer, intent in zip(answers, intents, strict=True)]
    )


def in_noise(words):
    random = np.random.default_rng(0)
    padded = [np.pad(word, SAMPLE_RATE // 2) for word in words]
    return [with_noise(clip, simulated_noise(len(clip), random), snr_db=10) for clip in padded]


def prompt(voice, name):
    samples, rate = soundfile.read(PROMPTS / voice / f"{name}.gsm")
    return as_clip(samples, rate)


@pytest.mark.skipif(not (PROMPTS / WOMAN).is_dir(), reason="SLURPFOOD_TEST_PROMPTS has no prompts")
def test_one_take_by_a_woman_finds_a_mans_words(tmp_path):
    intents = [Path(name).name for name in DAYS_AND_MONTHS]
    for name, intent in zip(DAYS_AND_MONTHS, intents, strict=True):
        (folder := tmp_path / "words" / WOMAN / intent).mkdir(parents=True)
        soundfile.write(folder / "1.wav", prompt(WOMAN, name), SAMPLE_RATE)
    recogniser = enrolled(read_folder(tmp_path / "words"), tmp_path, "small")
    words, numbers, talk = (
        [prompt(MAN, n) for n in names] for names in (DAYS_AND_MONTHS, NUMBERS, SENTENCES)
    )
    after_a_number = [np.concatenate(pair) for pair in zip(numbers, words, strict=False)]
    assert share_right(recogniser, words, intents) >= 0.85
    assert share_right(recogniser, after_a_number, intents) >= 0.85
    assert share_right(recogniser, in_noise(words), intents) >= 0.75
    assert share_right(recogniser, numbers, [None] * len(numbers)) >= 0.9
    heard = [heard.intent for heard in recogniser.listen(np.concatenate([*talk, *words]))]
    assert len(heard) >= 6
    assert heard == [intent for intent in intents if intent in heard]


def test_three_speakers_teach_a_fourth_speakers_commands(shared_data, tmp_path):
    rows = read_folder(shared_data / "commands/arabic").groupby(["speaker", "intent"]).head(1)
    known = rows["intent"].isin(["close", "enable", "next", "start", "zoom_in"])
    recogniser = enrolled(rows[known & (rows["speaker"] <= "s03")], tmp_path, "fused", "small")
    new = rows["speaker"].isin(["s04", "s05"])
    words, others = (
        [SpeechOnly()(load_audio(p)) for p in rows["wav"][new & k]] for k in (known, ~known)
    )
    intents = rows["intent"][new & known]
    after_another = [np.concatenate(pair) for pair in zip(others, words, strict=True)]
    assert share_right(recogniser, words, intents) >= 0.8
    assert share_right(recogniser, after_another, intents) >= 0.8
    assert share_right(recogniser, in_noise(words), intents) >= 0.8
    assert share_right(recogniser, others, [None] * len(others)) >= 0.9
