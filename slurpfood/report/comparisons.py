"""Runs grouped by what may be compared: one test set, and a shift beside its control."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from slurpfood import statistics
from slurpfood.runs.predictions import heads_of, is_annotated, is_known, is_right, slu_f1_values
from slurpfood.runs.reader import TARGETS, Run, grouped
from slurpfood.statistics import Estimate
from slurpfood_prep.manifest import has_pairs

# Such a test is the control of any other that the same runs took on the same sentences.
CONTROL_TESTS = ("test", "test_headset")


class Condition:
    """One split's runs on one test set. Rows are in the order of their sentences.

    Its rows are those whose label some system has. So all are judged on the same ones, and a system
    that lacks a row's label has that row wrong.
    """

    def __init__(self, runs: list[Run], test: str) -> None:
        self.runs, self.test, self.split = runs, test, runs[0].split
        first = runs[0].tests[test]
        self.test_set, self.noise = first.test_set, first.noise
        self._whole: dict[str, list[pd.DataFrame]] = {}
        # A model that was evaluated in two kinds of noise has taken the clean test twice.
        for run, *_ in grouped(runs, lambda run: (run.system, run.seed)):
            self._whole.setdefault(run.system, []).append(run.tests[test].predictions)
        self._all_sentences = statistics.sentences_of(_without_paths(first.manifest))
        known = np.array([is_known(run.tests[test].predictions) for run in runs])
        self.labels_differ = bool((known != known[0]).any())
        rows = np.flatnonzero(known.any(axis=0))
        numbers = statistics.numbered(self._all_sentences[rows])
        by_sentence = np.lexsort(numbers.T)
        order = rows[by_sentence]
        self.sentence_names, self.sentences = self._all_sentences[order], numbers[by_sentence]
        self.manifest = first.manifest.iloc[order]
        self.labels = first.predictions["label"].to_numpy(object)[order]
        self.predictions = {
            system: [seed.iloc[order] for seed in seeds] for system, seeds in self._whole.items()
        }

        columns = [name for name in TARGETS if name in self.manifest]
        named = (name for name in columns if (self.manifest[name] == self.labels).all())
        self.target = next(named, None) or runs[0].target or "class"
        name = self.split.get("name") or runs[0].results.get("experiment", "runs")
        self.title = " ".join([name, *test.removeprefix("test").replace("_", " ").split()])
        if [self.target] != columns[:1]:
            self.title += f", {self.target}"

    @cached_property
    def correct(self) -> dict[str, np.ndarray]:
        """Which rows each system got right, as [seeds, rows]."""
        return {
            system: np.stack([seed["prediction"].to_numpy(object) == self.labels for seed in seeds])
            for system, seeds in self.predictions.items()
        }

    @cached_property
    def accuracy(self) -> dict[str, Estimate]:
        return {
            system: statistics.accuracy_interval(correct, self.sentences)
            for system, correct in self.correct.items()
        }

    @cached_property
    def slu_f1_values(self) -> dict[str, np.ndarray]:
        """Each annotated row's part in SLU-F1, as [seeds, rows], for the systems that tag."""
        return {
            system: np.stack(list(map(slu_f1_values, seeds)))
            for system, seeds in self.predictions.items()
            if all(is_annotated(seed).any() for seed in seeds)
        }

    @cached_property
    def annotated_sentences(self) -> np.ndarray:
        tagger = next(iter(self.slu_f1_values))
        return self.sentences[is_annotated(self.predictions[tagger][0])]

    @cached_property
    def slu_f1(self) -> dict[str, Estimate]:
        return {
            system: statistics.f1_interval(values, self.annotated_sentences)
            for system, values in self.slu_f1_values.items()
        }

    def slu_f1_difference(self, system: str, baseline: str) -> Estimate | None:
        if not {system, baseline} <= self.slu_f1_values.keys():
            return None
        pair = self.slu_f1_values[system], self.slu_f1_values[baseline]
        return statistics.difference_interval(*pair, self.annotated_sentences)

    @cached_property
    def by_head(self) -> dict[str, dict[str, Estimate]]:
        """For each head, the accuracy of the systems that have it."""
        heads: dict[str, dict[str, Estimate]] = {}
        for system, seeds in self.predictions.items():
            for head in heads_of(seeds[0]):
                if all(head in heads_of(seed) for seed in seeds):
                    correct = [is_right(seed, head) for seed in seeds]
                    estimate = statistics.accuracy_interval(correct, self.sentences)
                    heads.setdefault(head, {})[system] = estimate
        return heads

    @cached_property
    def calibration_error(self) -> dict[str, float]:
        """The mean over seeds, for the systems that state a confidence."""
        errors = {}
        for system, seeds in self.predictions.items():
            confidences = (seed["confidence"] for seed in seeds)
            own = map(statistics.calibration_error, self.correct[system], confidences)
            if stated := [error for error in own if error is not None]:
                errors[system] = float(np.mean(stated))
        return errors

    @cached_property
    def right_and_accepted(self) -> dict[str, Estimate]:
        return {
            system: statistics.accuracy_interval(self.correct[system] & accepted, self.sentences)
            for system, accepted in _accepted(self.predictions).items()
        }

    @cached_property
    def false_accepts(self) -> dict[str, Estimate]:
        """How often each system answered a row whose label it lacks."""
        return {
            system: statistics.accuracy_interval(accepted[:, lacked], self._all_sentences[lacked])
            for system, accepted in _accepted(self._whole).items()
            if (lacked := ~is_known(self._whole[system][0])).any()
        }

    def runs_of(self, system: str) -> list[Run]:
        return [run for run in self.runs if run.system == system]

    def difference(self, system: str, baseline: str) -> Estimate | None:
        if not {system, baseline} <= self.correct.keys():
            return None
        pair = self.correct[system], self.correct[baseline]
        return statistics.difference_interval(*pair, self.sentences)

    def is_control_of(self, shifted: "Condition") -> bool:
        """The same test, after training without the shift."""
        return (
            (self.test, self.test_set) == (shifted.test, shifted.test_set)
            and self.split.get("name", "") == shifted.split.get("control")
            and self.manifest.index.equals(shifted.manifest.index)
        )

    def is_clean_twin_of(self, shifted: "Condition") -> bool:
        """The same runs and sentences, without the other microphone or the noise."""
        return (
            self.test in CONTROL_TESTS
            and shifted.test not in CONTROL_TESTS
            and all(run.input_of(shifted.test) != "transcripts" for run in shifted.runs)
            and bool({run.folder for run in self.runs} & {run.folder for run in shifted.runs})
            and np.array_equal(self.sentence_names, shifted.sentence_names)
            and np.array_equal(self.labels, shifted.labels)
        )


RowValues = Callable[[Condition], dict[str, np.ndarray]]  # by system, as [seeds, rows]


@dataclass
class Comparison:
    """A condition, and its control if that was run."""

    shifted: Condition
    control: Condition | None
    systems: list[str]  # the first is the baseline

    @property
    def conditions(self) -> list[Condition]:
        return [self.control, self.shifted] if self.control else [self.shifted]

    @property
    def title(self) -> str:
        return self.shifted.title

    def gap(self, system: str) -> Estimate | None:
        """How far the shifted score falls below the control's."""
        terms = self._gap_terms(system)
        return statistics.sum_interval(terms, self.shifted.sentences) if terms else None

    def slu_f1_gap(self, system: str) -> Estimate | None:
        terms = self._gap_terms(system, attrgetter("slu_f1_values"))
        if not terms:
            return None
        return statistics.sum_interval(terms, self.shifted.annotated_sentences)

    def gap_difference(self, system: str, baseline: str) -> Estimate | None:
        terms, baseline_terms = self._gap_terms(system), self._gap_terms(baseline)
        if not (terms and baseline_terms):
            return None
        terms += [-term for term in baseline_terms]
        return statistics.sum_interval(terms, self.shifted.sentences, limits=(-2, 2))

    def _gap_terms(
        self, system: str, values: RowValues = attrgetter("correct")
    ) -> list[np.ndarray]:
        if not self.control or any(system not in values(one) for one in self.conditions):
            return []
        control, shifted = (values(one)[system].astype(float) for one in self.conditions)
        folders = [[run.folder for run in one.runs_of(system)] for one in self.conditions]
        # When the same runs took both tests, a seed's luck cancels.
        return [control - shifted] if folders[0] == folders[1] else [control, -shifted]


def conditions_of(runs: list[Run]) -> list[Condition]:
    taken = [(run, test) for run in runs for test in run.tests]
    conditions = [
        Condition([run for run, _ in group], test=group[0][1])
        for group in grouped(taken, lambda one: _condition_key(*one))
    ]
    _number_equal_titles(conditions)
    return conditions


def compare(conditions: list[Condition], systems: list[str]) -> list[Comparison]:
    """No comparison mixes test sets, bar twins of the same sentences."""
    conditions = [one for one in conditions if not one.noise]  # those make a curve
    comparisons = []
    for shifted in conditions:
        candidates = [one for one in conditions if one.is_control_of(shifted)]
        candidates += [one for one in conditions if one.is_clean_twin_of(shifted)]
        control = candidates[0] if candidates else None
        present = {*shifted.predictions, *(control.predictions if control else [])}
        comparisons.append(Comparison(shifted, control, [s for s in systems if s in present]))
    controls = [comparison.control for comparison in comparisons]
    return [one for one in comparisons if one.control or one.shifted not in controls]


def _accepted(predictions: dict[str, list[pd.DataFrame]]) -> dict[str, np.ndarray]:
    """Which rows were not refused, as [seeds, rows], for the systems whose runs say so."""
    return {
        system: np.stack([seed["accepted"].to_numpy(bool) for seed in seeds])
        for system, seeds in predictions.items()
        if all("accepted" in seed for seed in seeds)
    }


def _without_paths(manifest: pd.DataFrame) -> pd.DataFrame:
    """Each recording under its first row's ID, which a moved or noisy copy of it shares."""
    if has_pairs(manifest):
        return manifest
    return manifest.assign(wav=manifest.groupby("wav")["ID"].transform("first"))


def _condition_key(run: Run, test: str) -> tuple:
    return run.tests[test].test_set, run.split.get("name"), test


def _number_equal_titles(conditions: list[Condition]) -> None:
    counts = Counter(condition.title for condition in conditions)
    test_sets: dict[str, int] = {}
    for condition in conditions:
        if counts[condition.title] > 1:
            number = test_sets.setdefault(condition.test_set, len(test_sets) + 1)
            condition.title += f" (test set {number})"
