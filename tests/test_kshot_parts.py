import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.audio import SAMPLE_RATE, as_clip
from slurpfood.audio.degradations import DEGRADATIONS, SpeedPerturb
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers, why_empty
from slurpfood.kshot.templates import padded_speech
from slurpfood.kshot.whitening import learn_whitening
from slurpfood.runtime import warping
from slurpfood.runtime.degradation import DegradationEstimator
from slurpfood.runtime.matcher import Matcher
from slurpfood.runtime.stationarity import is_stationary
from slurpfood.runtime.steps import Whitening, normalised
from slurpfood.runtime.verification import Verifier
from slurpfood.runtime.warping import Packed
from slurpfood_prep.errors import InputError


def corpus(speakers, takes=3):
    rows = [
        (f"s{s:02}/{intent}/{take}", f"s{s:02}", intent)
        for s in range(speakers)
        for intent in ("on", "off")
        for take in range(takes)
    ]
    return pd.DataFrame(rows, columns=["ID", "speaker", "intent"])


def sequences(lengths, seed=0, width=8):
    random = np.random.default_rng(seed)
    return [normalised(random.standard_normal((n, width), np.float32)) for n in lengths]


@given(st.integers(2, 30))
def test_subsets_share_no_speaker_and_dev_costs_no_cell(speakers):
    train, dev, test = (set(part["speaker"]) for part in split_speakers(corpus(speakers)))
    assert len(train) + len(dev) + len(test) == len(train | dev | test) == speakers
    assert train and test
    assert not dev or len(train) >= 7


def test_a_corpus_keeps_its_own_subsets():
    rows = corpus(4)
    rows["subset"] = rows["speaker"].map({"s00": "test", "s01": "Dev"}).fillna("train")
    found = [sorted(set(part["speaker"])) for part in split_speakers(rows)]
    assert found == [["s02", "s03"], ["s01"], ["s00"]]
    rows.loc[0, "subset"] = "train"
    with pytest.raises(InputError, match="more than one subset:\n  s00"):
        split_speakers(rows)


@pytest.mark.parametrize(
    ("speakers", "test", "dev", "cause"),
    [
        (1, None, None, "one speaker to train on"),
        (3, ["s7"], None, "There is no:\n  s7"),
        (3, ["s01"], ["s01"], "held out twice"),
        (2, ["s00"], ["s01"], "0 trained on"),
    ],
)
def test_an_impossible_split_is_refused(speakers, test, dev, cause):
    with pytest.raises(InputError, match=cause):
        split_speakers(corpus(speakers), test, dev)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 99))
def test_a_draw_is_balanced_nested_and_blind_to_row_order(speakers, shots, seed):
    rows = corpus(5, takes=4)
    drawn = recordings_of(Draw(speakers, shots, 0), rows, seed)
    assert drawn.groupby(["speaker", "intent"]).size().tolist() == [shots] * speakers * 2
    assert drawn.equals(recordings_of(Draw(speakers, shots, 0), rows[::-1], seed))
    larger = recordings_of(Draw(speakers + 1, shots + 1, 0), rows, seed)
    assert set(drawn["ID"]) < set(larger["ID"])


def test_seeds_and_repeats_give_other_draws():
    draws = [recordings_of(Draw(2, 2, r), corpus(9), seed) for r in (0, 1) for seed in (0, 1)]
    assert len({frozenset(draw["ID"]) for draw in draws}) == 4


def test_a_speaker_with_too_few_takes_is_never_drawn():
    rows = corpus(3).drop(index=0)
    assert set(recordings_of(Draw(2, 3, 0), rows, 0)["speaker"]) == {"s01", "s02"}
    assert why_empty(rows, 3, 2) == ""
    assert why_empty(rows, 3, 3).endswith("3 or more recordings of every intent: 2")


def plain_dtw(first, second):
    cost = 1 - first @ second.T
    best = {(-1, -1): 0}
    for (i, j), step in np.ndenumerate(cost):
        ways = [((i - 1, j), 1), ((i, j - 1), 1), ((i - 1, j - 1), 2)]
        best[i, j] = min(best.get(origin, np.inf) + weight * step for origin, weight in ways)
    return 1 - best[i, j] / sum(cost.shape)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 30))
def test_warping_in_blocks_equals_the_textbooks(lengths, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(warping, "STEPS_AT_ONCE", block)
        clips, others = Packed(sequences(lengths)), Packed(sequences([3, 1, 7], seed=1))
        for templates in (clips, others):
            expected = [[plain_dtw(clip, template) for template in templates] for clip in clips]
            np.testing.assert_allclose(warping.similarities(clips, templates), expected, atol=1e-5)


@given(st.integers(1, 9), st.integers(1, 9))
def test_the_best_path_has_the_best_score(rows, columns):
    first, second = sequences([rows, columns])
    cosines = first @ second.T
    path = warping.best_paths([np.zeros((5, 4)), cosines])[1][:, ::-1]
    weights = np.diff(path, prepend=-1).sum(axis=0)
    score = np.average(cosines[path[0], path[1]], weights=weights)
    assert score == pytest.approx(plain_dtw(first, second), abs=1e-5)


def test_the_space_removes_what_differs_between_speakers():
    words, voice = sequences([12, 12], width=32), sequences([1], seed=1, width=32)[0]
    clips = [word + strength * voice for word in words for strength in (-1, 0, 1)]
    intents = np.repeat([0, 1], 3)

    def similarity_of_extremes(speakers):
        low, _, high = learn_whitening(clips, intents, speakers)(clips[:3])
        return plain_dtw(low, high)

    assert (
        similarity_of_extremes(np.tile([0, 1, 2], 2))
        > 0.8
        > 0.4
        > similarity_of_extremes(0 * intents)
    )


def test_the_space_removes_what_a_flaw_adds():
    words, hiss = sequences([12, 12, 12], width=32), sequences([1], seed=1, width=32)[0]
    pairs = [(word, word + 1.5 * hiss) for word in words]

    def similarity_of_an_unseen_copy(copies):
        return plain_dtw(*learn_whitening(words, np.arange(3), np.zeros(3), copies)(pairs[2]))

    assert similarity_of_an_unseen_copy(pairs[:2]) > 0.85 > 0.65 > similarity_of_an_unseen_copy([])


@given(st.lists(st.integers(1, 9), min_size=4, max_size=8))
def test_a_triangular_whitening_equals_a_plain_one(lengths):
    clips, numbers = sequences(lengths), np.arange(len(lengths))
    whitening = learn_whitening(clips, numbers % 2, numbers // 2)
    for quick, plain in zip(whitening(clips), Whitening(*whitening)(clips), strict=True):
        np.testing.assert_allclose(quick, plain, atol=1e-5)


@given(st.lists(st.integers(1, 9), min_size=5, max_size=9), st.integers(2, 4))
def test_an_extended_matcher_equals_one_learnt_at_once(lengths, first):
    clips, intents = sequences(lengths), np.arange(len(lengths)) % 2
    plain = Whitening(np.zeros(8), np.eye(8))
    grown = Matcher.learn(plain, clips[:first], intents[:first])
    matchers = grown.extended(clips[first:], intents[first:]), Matcher.learn(plain, clips, intents)
    scores = [matcher.scores(matcher.compare(sequences([4, 7], seed=1))) for matcher in matchers]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_an_intent_with_one_template_is_not_outvoted():
    words, intents = sequences([8] * 3, width=256), np.repeat([0, 1, 2], [15, 15, 1])
    accents = iter(sequences([8] * 40, seed=1, width=256))

    def said(intents):
        return [words[intent] + 1.4 * next(accents) for intent in intents]

    matcher = Matcher.learn(Whitening(np.zeros(256), np.eye(256)), said(intents), intents)
    assert matcher.scores(matcher.compare(said([0, 1, 2]))).argmax(axis=1).tolist() == [0, 1, 2]


def test_allowance_is_made_for_a_flaw_and_for_no_other_difference():
    words, (hiss, accent) = sequences([12] * 15, width=256), sequences([1, 1], seed=1, width=256)
    matcher = Matcher.learn(Whitening(np.zeros(256), np.eye(256)), words, np.arange(15))
    verifier = Verifier.learn(matcher, np.zeros(15), [(word, word + hiss) for word in words])
    strict = verifier._replace(degradation=DegradationEstimator(np.zeros(256), 0))
    heard = matcher.compare([words[0] + hiss, words[0] + accent]), np.zeros(2, int)
    allowed = verifier.closeness(matcher, *heard) / strict.closeness(matcher, *heard)
    assert allowed == pytest.approx([1.25, 1], abs=0.04)


def test_left_out_scores_equal_a_regression_without_that_template():
    clips = sequences([5, 6, 7, 4, 5, 6])
    matcher = Matcher.learn(Whitening(np.zeros(8), np.eye(8)), clips, np.arange(6) // 2)
    refitted = matcher.scores_from_some(matcher.compare(clips[:1]), np.arange(6) > 0)
    np.testing.assert_allclose(matcher.scores_left_out()[:1], refitted, atol=1e-4)


@pytest.mark.parametrize("noise_level", [0, 0.001, 0.01, 0.15])
def test_a_word_between_pauses_is_not_steady(noise_level):
    clip = np.pad(np.sin(np.arange(3200) / 4), 3 * SAMPLE_RATE)
    assert not is_stationary(clip + noise_level * np.random.default_rng(0).normal(size=len(clip)))


def vowel(envelope):
    phase = 2 * np.pi * 140 * np.arange(len(envelope)) / SAMPLE_RATE
    return envelope * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(2, 9))


@pytest.mark.parametrize("samples", [400, 8000])
@pytest.mark.parametrize("flaw", DEGRADATIONS, ids=repr)
def test_a_flawed_copy_is_changed_and_repeatable(flaw, samples):
    word = as_clip(vowel(np.hanning(samples)))
    assert np.isfinite(flaw(word)).all()
    assert np.array_equal(flaw(word), flaw(word.copy()))
    assert not np.allclose(flaw(word)[:samples], word, atol=0.005)


def test_another_voice_is_higher_and_shorter():
    word = np.sin(2 * np.pi * 400 * np.arange(8000) / SAMPLE_RATE)
    other = SpeedPerturb(speed=1.25)(word)
    assert len(other) == len(word) / 1.25
    assert np.abs(np.fft.rfft(other, SAMPLE_RATE)).argmax() == 500


@pytest.mark.parametrize("samples", [400, 16_000])
def test_silence_is_stationary_and_still_gives_frames(samples):
    assert is_stationary(np.zeros(samples))
    assert len(padded_speech()(np.zeros(samples))) >= samples
