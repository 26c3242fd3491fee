import itertools
import json
import logging
from operator import length_hint
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from slurpfood import Answer, InputError, Recogniser
from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.audio.speech import FINDER, SpeechOnly
from slurpfood.cli import app
from slurpfood.paths import ROOT
from slurpfood.runtime.listening import listen

RECORDINGS = sorted((ROOT / "corpora/quickstart/slurp_real").glob("*-headset.opus"))
SPEECH = SpeechOnly()(load_audio(RECORDINGS[0]))
SHORT, LONG = SPEECH[:9600], SPEECH[:19_200]
SECONDS = {"short": 0.6, "long": 1.2}


def stream(*parts):
    """Clips, and pauses in seconds, over a faint hiss."""
    sounds = [np.zeros(int(p * SAMPLE_RATE)) if np.isscalar(p) else p for p in parts]
    samples = np.concatenate(sounds)
    return (samples + np.random.default_rng(0).normal(0, 3e-4, len(samples))).astype(np.float32)


class ByLength:
    """Knows each command by the seconds from its first loud sample to its last."""

    def __init__(self, **seconds):
        self.seconds, self.labels, self.longest_clip = seconds, list(seconds), 0

    def recognise(self, clips):
        [clip] = clips
        self.longest_clip = max(self.longest_clip, len(clip) / SAMPLE_RATE)
        length = np.ptp(np.flatnonzero(np.abs(clip) > 0.01)) / SAMPLE_RATE
        label = min(self.labels, key=lambda label: abs(self.seconds[label] - length))
        return [
            Answer.of(label, 0.9, "no_match" if abs(self.seconds[label] - length) > 0.25 else None)
        ]


def heard_in(samples, model=None, **options):
    return list(listen(model or ByLength(**SECONDS), FINDER, [samples], **options))


def intents_in(samples, model=None, **options):
    return [heard.intent for heard in heard_in(samples, model, **options)]


@pytest.mark.parametrize("gain", [1, 0.003, 30_000])
def test_each_command_is_given_with_its_times_at_any_level(gain):
    heard = heard_in(gain * stream(2, SHORT, 1.4, LONG, 3, SHORT))
    assert [one.intent for one in heard] == ["short", "long", "short"]
    times = [time for one in heard for time in (one.start, one.end)]
    assert times == pytest.approx([2, 2.6, 4, 5.2, 8.2, 8.8], abs=0.2)


@settings(max_examples=8)
@given(size=st.integers(50, 40_000))
def test_the_size_of_the_blocks_changes_nothing(size):
    samples = stream(1, SHORT, 1, LONG, 0.3)
    blocks = np.split(samples, range(size, len(samples), size))
    assert list(listen(ByLength(**SECONDS), FINDER, blocks)) == heard_in(samples)


def test_an_answer_comes_when_the_pause_is_over_and_not_when_the_stream_is():
    blocks = iter(stream(1, SHORT, 8.4).reshape(100, -1))
    next(listen(ByLength(**SECONDS), FINDER, blocks))
    assert len(list(blocks)) >= 75


@pytest.mark.parametrize(("slots", "waited"), [(None, 0.35), ({"size": "small"}, 0.6)])
def test_the_model_works_once_early_in_a_pause_and_only_slots_wait_it_out(slots, waited):
    blocks, unheard = iter(np.split(stream(1, SHORT, 1.4), 30)), []
    model = Mock(["recognise"])
    answers = [Answer.of("order", 1, slots=slots)]
    model.recognise.side_effect = lambda _: unheard.append(length_hint(blocks)) or answers
    ((unheard_at_answer, _),) = ((length_hint(blocks), h) for h in listen(model, FINDER, blocks))
    (unheard_at_work,) = unheard
    assert (unheard_at_work - unheard_at_answer) / 10 == pytest.approx(waited - 0.22, abs=0.1)


def test_the_model_tells_a_pause_in_a_sentence_from_one_between_commands():
    samples = stream(1, SHORT, 0.4, LONG, 1)
    assert intents_in(samples) == ["short", "long"]
    assert intents_in(samples, pause=0.9) == ["short", "long"]
    assert intents_in(samples, ByLength(sentence=2.2)) == ["sentence"]
    assert intents_in(samples, ByLength(short=0.6, sentence=2.2), pause=0.9) == ["sentence"]
    assert intents_in(samples, ByLength(short=0.6), pause=0.9) == []  # half a sentence is none


def test_a_slow_speaker_can_be_given_time():
    samples, model = stream(1, SHORT, 1.2, LONG, 2), ByLength(sentence=3)
    assert intents_in(samples, model) == []
    assert intents_in(samples, model, pause=1.5) == ["sentence"]


def test_endless_talk_is_cut_and_what_follows_is_heard():
    model = ByLength(short=0.6)
    heard = heard_in(stream(np.resize(SPEECH, 45 * SAMPLE_RATE), 1, SHORT), model)
    assert heard[-1].start == pytest.approx(46, abs=0.2)
    assert 10 < model.longest_clip < 20.1


def test_silence_and_hum_never_reach_the_model():
    model = ByLength(**SECONDS)
    assert heard_in(stream(3, np.sin(np.arange(48_000) / 50), 3), model) == []
    assert heard_in(np.zeros(0, np.float32), model) == []
    assert model.longest_clip == 0


def test_only_what_soon_follows_the_wake_word_is_given(caplog):
    samples = stream(1, SHORT, 1, LONG, 1, SHORT, 1, SHORT, 4, SHORT)
    with caplog.at_level(logging.INFO):
        starts = [heard.start for heard in heard_in(samples, wake=" Long")]
    assert starts == pytest.approx([4.8, 6.4], abs=0.2)
    assert "Awake for 5 s" in caplog.text
    assert len(heard_in(samples, wake="long", wake_seconds=10)) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"wake": "hey"}, "short, long"), ({"pause": 0}, "above 0"), ({"wake_seconds": -1}, "above")],
)
def test_a_wrong_option_is_refused_before_any_sound(options, message):
    with pytest.raises(InputError, match=message):
        listen(ByLength(**SECONDS), FINDER, itertools.repeat(SHORT), **options)


def test_a_spotter_hears_each_stretch_whole_and_its_times_become_the_streams():
    class Spotter:
        """Spots the loudest sample."""

        labels = ("peak",)

        def spotter(self):
            self.windows = []
            return self

        def hear(self, samples):
            self.windows.append(samples)
            return []

        def finish(self):
            peak = np.concatenate(self.windows).argmax()
            return [(Answer.of("peak", 1), peak, peak + 1)]

    talk = np.resize(SPEECH, 25 * SAMPLE_RATE) * np.linspace(0.3, 1, 25 * SAMPLE_RATE)
    samples = stream(3, SHORT / 2, 3.4, talk)
    starts = [round(heard.start * SAMPLE_RATE) for heard in heard_in(samples, Spotter())]
    assert list(dict.fromkeys(starts)) == [samples[:100_000].argmax(), samples.argmax()]


def test_a_spotter_decides_early_in_a_pause_and_hears_on():
    spotter = Mock(**{"hear.return_value": [], "finish.return_value": []})
    model = Mock(**{"spotter.return_value": spotter})
    heard_in(stream(1, SHORT, 0.45, SHORT, 2), model)
    calls = [name for name, _ in itertools.groupby(call[0] for call in spotter.mock_calls)]
    assert calls == ["hear", "finish"] * 3
    model.spotter.assert_called_once()


def test_the_command_and_the_generator_answer_as_predict_does(tmp_path):
    folder, path = ROOT / "tests/stored/format_1/whisper", tmp_path / "long.wav"
    clip = load_audio(ROOT / "tests/stored/headset.ogg")
    soundfile.write(path, stream(61, clip, 2, clip), SAMPLE_RATE)
    recogniser = Recogniser(folder)
    heard = list(recogniser.listen(path))
    assert [one.intent for one in heard] == [recogniser.recognise(clip).intent] * 2
    for source, content in {str(path): None, "-": path.read_bytes()}.items():
        result = CliRunner().invoke(app, ["listen", str(folder), source], input=content)
        lines = list(map(json.loads, result.stdout.splitlines()))
        assert lines == [one.fields() for one in heard]
