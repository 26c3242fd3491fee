import runpy
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from slurpfood.paths import ROOT
from slurpfood.statistics import (
    accuracy_interval,
    calibration_error,
    difference_interval,
    mean_interval,
    score,
    sentences_of,
)

classes = st.sampled_from(["007", "7", "NA", "खोलो"])
answers = st.lists(
    st.tuples(st.integers(0, 8), st.integers(0, 8), classes, classes), min_size=1, max_size=40
)


def table_of(rows, columns):
    table = pd.DataFrame(rows, columns=["first", "second", "label", "prediction"]).astype(str)
    named = table.rename(columns=dict(zip(["first", "second"], columns, strict=False)))
    return named.assign(ID=[str(row) for row in range(len(rows))])


def scored(table):
    return score(table, table["label"], table["prediction"])


def width(estimate):
    return estimate.high - estimate.low


@given(answers)
def test_scores_equal_scikit_learns_and_lie_in_their_interval(rows):
    table = table_of(rows, ["sentence_id"])
    result = scored(table)
    for key, average in [("accuracy", "micro"), ("macro_f1", "macro")]:
        expected = f1_score(table["label"], table["prediction"], average=average)
        assert result[key] == pytest.approx(expected)
    low, high = result["ci95"]
    assert 0 <= low <= result["accuracy"] <= high <= 1
    assert low < high


@given(
    answers,
    st.sampled_from([["sentence_id"], ["transcript"], ["wav"], ["sentence_id", "sentence_id_2"]]),
)
def test_copying_every_recording_or_reversing_the_rows_leaves_the_interval(rows, columns):
    once = scored(table_of(rows, columns))["ci95"]
    assert scored(table_of(rows * 3, columns))["ci95"] == pytest.approx(once, abs=1e-4)
    assert scored(table_of(rows[::-1], columns))["ci95"] == pytest.approx(once, abs=1e-4)


def test_a_row_without_a_sentence_id_falls_back_on_its_transcript_then_its_recording():
    manifest = pd.DataFrame(
        {
            "ID": list("abcde"),
            "wav": list("abcde"),
            "transcript": ["stop", "go", "go", "", ""],
            "sentence_id": ["1", "", "", "", ""],
        }
    )
    assert pd.factorize(sentences_of(manifest)[:, 0])[0].tolist() == [0, 1, 1, 2, 3]


def test_independent_values_get_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert width(mean_interval(values, range(12))) == pytest.approx(width(expected), rel=0.08)


def test_the_second_member_of_a_pair_is_resampled_too():
    first, second = np.arange(1000), 1000 + np.arange(1000) % 10
    correct = second % 2 == 0
    both = accuracy_interval(correct, np.stack([first, second], axis=1))
    assert width(both) > 5 * width(accuracy_interval(correct, first))


def test_seeds_that_disagree_widen_the_interval():
    ease = np.linspace(0, 1, 500)
    agreeing = np.stack([ease < 0.7] * 3)
    disagreeing = np.stack([ease < limit for limit in (0.6, 0.7, 0.8)])
    intervals = [accuracy_interval(correct, range(500)) for correct in (agreeing, disagreeing)]
    assert width(intervals[1]) > 3 * width(intervals[0])


def test_pairing_finds_a_gain_that_separate_intervals_would_hide():
    ease, sentences = np.linspace(0, 1, 300), range(300)
    better, worse = ease < 0.74, ease < 0.7
    assert accuracy_interval(better, sentences).low < accuracy_interval(worse, sentences).high
    assert difference_interval(better, worse, sentences).low > 0


@given(st.integers(2, 300), st.booleans(), st.booleans(), st.integers(1, 3), st.booleans())
def test_systems_that_agree_or_differ_alike_on_every_row_leave_doubt(
    rows, first, second, seeds, distinct
):
    answers = np.full((seeds, rows), first), np.full((seeds, rows), second)
    found = difference_interval(*answers, np.arange(rows) % 80, distinct_rows=distinct)
    assert -1 <= found.low <= found.value <= found.high <= 1
    assert width(found) > 3 / (rows + 4)


def test_values_with_no_spread_leave_doubt():
    assert 0.01 < width(mean_interval([0.25] * 80, range(80))) < 0.1
    assert mean_interval([5.0] * 80, range(80)) == (5, -np.inf, np.inf)


def test_copies_do_not_narrow_a_difference_but_a_speakers_recordings_do():
    same, groups = np.ones(280), np.arange(280) % 4
    once = difference_interval(same[:4], same[:4], groups[:4])
    assert difference_interval(same, same, groups) == pytest.approx(once)
    assert 0.005 < difference_interval(same, same, groups, distinct_rows=True).high < 0.03


@given(st.integers(2, 6), st.integers(1, 80), st.integers(1, 3), st.booleans())
def test_no_errors_never_look_worse_than_one(groups, clips, draws, distinct):
    names, correct = np.repeat(range(groups), clips), np.ones((draws, groups * clips), bool)
    perfect = accuracy_interval(correct, names, distinct_rows=distinct)
    for missed in (np.s_[0, 0], np.s_[:, 0]):
        correct[missed] = False
        assert accuracy_interval(correct, names, distinct_rows=distinct).low <= perfect.low
    assert perfect.low < perfect.high == 1


def test_no_answer_is_wrong_and_is_no_class():
    table = table_of([(0, 0, "on", "on"), (1, 1, "on", ""), (2, 2, "off", "off")], ["wav"])
    assert scored(table)["accuracy"] == pytest.approx(2 / 3)
    assert scored(table)["macro_f1"] == pytest.approx((2 / 3 + 1) / 2)


def test_an_interval_takes_little_memory_for_each_sentence():
    correct = np.arange(20_000) % 3 > 0
    accuracy_interval(correct[:9], range(9))  # imports SciPy
    tracemalloc.start()
    accuracy_interval(correct, np.arange(len(correct)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 * len(correct)


def test_one_group_proves_nothing():
    assert accuracy_interval([True, True], ["a", "a"]) == (1, 0, 1)
    assert mean_interval([1.0, 3.0], ["a", "a"]) == (2, -np.inf, np.inf)


def test_intervals_cover_the_truth_where_resampling_rows_does_not():
    simulation = runpy.run_path(str(ROOT / "benchmarks" / "interval_coverage.py"))
    coverage, trials = simulation["coverage"], simulation["TRIALS"]
    assert 0.93 <= coverage(trials["Gap of 30 points, two seeds"], 1000) <= 0.97
    assert coverage(trials["80 rows, 2 points apart"], 200) >= 0.93
    assert coverage(trials["For contrast: resampling rows"], 100) < 0.8


def test_importing_statistics_loads_no_heavy_library():
    code = "import sys, slurpfood.statistics; print({'torch', 'pandas', 'scipy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1))
def test_calibration_error_lies_between_the_mean_gap_and_the_mean_of_the_gaps(rows):
    correct, confidences = np.array(rows).T
    gaps = correct - confidences
    error = calibration_error(correct, confidences)
    assert abs(gaps.mean()) - 1e-9 <= error <= np.abs(gaps).mean() + 1e-9


def test_too_much_and_too_little_confidence_do_not_cancel():
    assert calibration_error([False, True], [0.75, 0.25]) == 0.75
    assert calibration_error([False, True], [0.5, 0.5]) == 0
    assert calibration_error([True], [np.nan]) is None
