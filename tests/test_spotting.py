"""Searching and spotting, on tunes that stand for words and an encoder that gives their spectra."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.audio import SAMPLE_RATE, as_clip, frames_of, load_audio
from slurpfood.audio.speech import FINDER, SpeechOnly
from slurpfood.enrolment.rehearsal import Rehearsal
from slurpfood.enrolment.threshold import choose_threshold, expected_rates
from slurpfood.enrolment.trials import Trials
from slurpfood.paths import ROOT
from slurpfood.runtime.commands import Commands
from slurpfood.runtime.evidence import AFTER_SAMPLES, BEFORE_SAMPLES, Evidence, Proposal
from slurpfood.runtime.matcher import Matcher
from slurpfood.runtime.recogniser import CommandRecogniser
from slurpfood.runtime.search import Search
from slurpfood.runtime.steps import Whitening, as_steps, normalised
from slurpfood.runtime.verification import Verifier
from slurpfood_prep.errors import InputError

TUNES = {
    "zoom": [1800, 2600, 3500],
    "zoom in": [1800, 2600, 3500, 5000, 1200],
    "stop": [3000, 1500, 2200],
}
OTHER = [5500, 4500, 6500, 4000]
NOTE_SAMPLES = 2560


def play(tune, pace=1.0):
    time = np.arange(int(NOTE_SAMPLES * pace)) / SAMPLE_RATE
    return np.concatenate([np.sin(2 * np.pi * hertz * time) for hertz in tune]).astype(np.float32)


def spectra(clip):
    return np.abs(np.fft.rfft(frames_of(clip) * np.hanning(320))).astype(np.float32)


@pytest.fixture(scope="module")
def recogniser():
    takes = [np.pad(play(tune, pace), 960) for tune in TUNES.values() for pace in (0.9, 1.1)]
    clips = [as_steps(spectra(take)) for take in takes]
    plain = Whitening(np.zeros(161, np.float32), np.eye(161, dtype=np.float32))
    matcher = Matcher.learn(plain, clips, np.arange(len(clips)) // 2)
    verifier = Verifier.learn(matcher, np.zeros(len(clips)), [(clips[0], clips[0])])
    return CommandRecogniser(Commands(list(TUNES), matcher, verifier, 0.8), spectra, FINDER)


def spots_in(sound, recogniser, block=512):
    """Each spot, with how many samples had been heard by then."""
    spotter, spots = recogniser.spotter(), []
    for start in range(0, len(sound), block):
        spots += [(spot, start + block) for spot in spotter.hear(sound[start : start + block])]
    return spots + [(spot, len(sound)) for spot in spotter.finish()]


def plain_search(cosines):
    """The best total of a path through the template (columns) that ends on each step (rows)."""

    @functools.cache
    def best(step, depth):
        if depth < 0 or step < 0:
            return 0 if depth == -1 and step >= -1 else -np.inf
        quicker = best(step - 1, depth - 2) + cosines[step, depth - 1] if depth else -np.inf
        ways = best(step - 1, depth - 1), best(step - 2, depth - 1), quicker
        return cosines[step, depth] + max(ways)

    return np.array([best(step, cosines.shape[1] - 1) for step in range(len(cosines))])


@given(st.lists(st.integers(1, 7), min_size=2, max_size=4), st.integers(1, 11))
def test_the_search_equals_the_textbooks_however_the_sound_is_cut(lengths, cut):
    random = np.random.default_rng(lengths)
    sound, *templates = (normalised(random.normal(size=(n, 6))) for n in [12, *lengths])
    matcher = Matcher.learn(Whitening(np.zeros(6), np.eye(6)), templates, np.arange(len(lengths)))
    search = Search(matcher)
    scores = np.vstack(
        [search.advance(part, np.zeros(len(part)))[0] for part in (sound[:cut], sound[cut:])]
    )
    expected = np.transpose([plain_search(sound @ one.T) / len(one) for one in templates])
    np.testing.assert_allclose(scores.clip(min=-2), expected.clip(min=-2), atol=1e-5)


@pytest.mark.parametrize("block", [100, 512, 10**6])
@pytest.mark.parametrize("level", [1, 0.001])
def test_each_command_is_given_once_in_its_place_and_the_longer_wins(recogniser, block, level):
    said = [None, "zoom in", "stop", "stop", None, "zoom", None, "zoom"]
    sounds = [play(TUNES.get(intent, OTHER)) for intent in said]
    ends = np.cumsum(list(map(len, sounds)))
    spots = [spot for spot, _ in spots_in(level * np.concatenate(sounds), recogniser, block)]
    assert [spot.answer.intent for spot in spots] == list(filter(None, said))
    places = [(end - len(s), end) for s, end, i in zip(sounds, ends, said, strict=True) if i]
    np.testing.assert_allclose([spot[1:] for spot in spots], places, atol=0.12 * SAMPLE_RATE)


@pytest.mark.parametrize("intent", TUNES)
def test_a_command_is_given_within_half_a_second_though_the_sound_goes_on(recogniser, intent):
    command = play(TUNES[intent])
    ((spot, heard),) = spots_in(np.concatenate([command, play(3 * OTHER)]), recogniser)
    assert spot.answer.intent == intent
    assert heard - len(command) < SAMPLE_RATE / 2


def test_a_spotter_forgets_old_sound(recogniser):
    spotter, sound, kept = recogniser.spotter(), play(TUNES["stop"] + 4 * OTHER), []
    for _ in range(8):
        assert len(spotter.hear(sound)) == 1
        kept.append(
            sum(len(value) for value in vars(spotter).values() if hasattr(value, "__len__"))
        )
    assert max(kept[4:]) < 1.1 * max(kept[:4])


def test_a_clip_is_answered_wherever_its_command_lies(recogniser):
    clips = [as_clip(np.pad(play(t), 4000)) for t in (OTHER + TUNES["zoom in"] + OTHER, OTHER)]
    found, refused = recogniser.recognise(clips)
    assert found.intent == "zoom in"
    assert refused.intent is None
    assert refused.reason and refused.best_guess in TUNES


def test_sensitivity_moves_the_threshold(recogniser):
    near_miss = [as_clip(np.pad(play([3000, 1500, 1500, 2200, 6000], pace=0.7), 4000))]
    answers = [replace(recogniser, sensitivity=s).recognise(near_miss)[0] for s in (0, 0.5, 1)]
    assert answers[0].confidence < answers[1].confidence < answers[2].confidence
    assert (answers[0].intent, answers[2].intent) == (None, "stop")
    for wrong in (-0.1, 50, float("nan")):
        with pytest.raises(InputError, match="from 0 to 1"):
            replace(recogniser, sensitivity=wrong)


def test_a_command_can_be_taken_away_as_if_never_enrolled(recogniser):
    clips = [as_clip(np.pad(play(TUNES[intent]), 4000)) for intent in ("stop", "zoom in")]
    answers = recogniser.without("stop").recognise(clips)
    assert [answer.intent for answer in answers] == [None, "zoom in"]
    assert recogniser.without("zoom").recognise(clips)[0].intent == "stop"


def test_the_report_counts_what_only_the_search_finds(recogniser, tmp_path):
    soundfile.write(wav := tmp_path / "a.wav", play(OTHER + TUNES["zoom in"] + OTHER), SAMPLE_RATE)
    refused_whole = {"closeness": 0.1, "closeness_if_unknown": 0.1, "answer": "stop"}
    rows = pd.DataFrame(
        {"ID": ["a", "b", "c"], "speaker": ["a", "b", "c"], "intent": "zoom in", "wav": wav}
    ).assign(fold=0, **refused_whole)
    rates = Rehearsal.of(Trials(rows, [recogniser.commands]), recogniser).rates()
    assert (rates.accepted.value, rates.false_accepts.value) == (1, 1)  # as "zoom"


def test_speech_counts_against_a_stretch_that_it_touches_unless_it_is_far_fainter():
    talk = SpeechOnly()(load_audio(ROOT / "tests/stored/headset.ogg"))
    talk = np.resize(talk[2000:-2000], BEFORE_SAMPLES + 8000 + AFTER_SAMPLES)

    def evidence(around):
        gains = np.repeat([around, 1, around], [BEFORE_SAMPLES, 8000, AFTER_SAMPLES])
        return Evidence.of(Proposal(talk, talk * gains, 0, 8000, 1), FINDER)

    alone, over_a_talker, amid_talk = map(evidence, (0, 0.07, 1))
    assert alone.is_alone and not amid_talk.is_alone
    assert min(alone(1), over_a_talker(1)) > amid_talk(1) + 0.15


def test_a_long_template_waits_through_silence():
    template, pause = np.eye(41)[:40], np.eye(41)[[40] * 50]
    search = Search(
        Matcher.learn(Whitening(np.zeros(41), np.eye(41)), [template], np.zeros(1, int))
    )
    sound = np.vstack([template[:20], pause, template[20:]])
    scores, starts = search.advance(sound, silent=sound[:, 40] == 1)
    assert (scores[-1, 0], starts[-1, 0]) == (pytest.approx(1), 0)


def simulated_trials(speakers, random, takes=30):
    voices = random.normal(1, 0.1, speakers).repeat(takes)
    return pd.DataFrame(
        {
            "ID": range(len(voices)),
            "speaker": np.arange(speakers).repeat(takes),
            "intent": np.arange(len(voices)) % 10,
            "answer": np.arange(len(voices)) % 10,
            "closeness": voices * random.normal(0.36, 0.05, len(voices)),
            "closeness_if_unknown": voices * random.normal(0.16, 0.05, len(voices)),
        }
    )


@pytest.mark.parametrize("speakers", [3, 7])
def test_the_reports_intervals_cover_what_new_speakers_get(speakers):
    random, covered = np.random.default_rng(0), []
    for _ in range(20):
        trials, new = simulated_trials(speakers, random), simulated_trials(4, random)
        threshold = choose_threshold(trials, speakers)
        rates = expected_rates(trials, threshold)
        got = (new[["closeness", "closeness_if_unknown"]] >= threshold).mean()
        for rate, share in zip(rates, got, strict=True):
            covered.append(rate.low <= share <= rate.high)
            assert rate.high - rate.low < 0.8
    assert np.mean(covered) >= 0.95


@pytest.mark.parametrize("commands", [2, 10])
@pytest.mark.parametrize("likeness", [0.3, 0.5, 1])
def test_other_words_stay_out_however_unlike_the_takes_of_a_command_are(commands, likeness):
    trials = simulated_trials(3, np.random.default_rng(0))
    trials["intent"] = trials["answer"] = trials["intent"] % commands
    trials["closeness"] *= likeness
    trials["closeness_if_unknown"] *= 0.5
    assert expected_rates(trials, choose_threshold(trials, speakers=3)).false_accepts.value <= 0.11


def test_the_threshold_follows_an_encoder_of_another_scale():
    trials = simulated_trials(3, np.random.default_rng(0))
    trials[["closeness", "closeness_if_unknown"]] += 0.55
    assert 0.72 < choose_threshold(trials, speakers=3) < 0.85
