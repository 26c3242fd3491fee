"""What the word scores of a run and its control add up to, from the files that `explain` left."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from slurpfood.statistics import Estimate, accuracy_interval, difference_interval, mean_interval
from slurpfood_prep.errors import InputError
from slurpfood_prep.tables import read_table
from slurpfood_prep.text import bare_word

METHODS = ("occlusion", "gradients", "paper")  # the most trusted first
NUMBERS = ["start", "end", "score"]
TEXTS = ["test", "ID", "word", "stopword", "label", "prediction", "note"]
MISTAKEN_FOR = "mistaken for"
WORDS_IN_A_ROW = 3
EXAMPLES_OF_A_KIND = 3


class Tally(NamedTuple):
    """How many clips had this top word (or this wrong answer), and their share of the row's."""

    name: str
    clips: int
    share: float


class Stopwords(NamedTuple):
    """The share of stopwords in one group of clips. Every clip weighs the same."""

    group: str
    clips: int
    of_top_words: Estimate
    of_all_words: Estimate
    difference: Estimate
    of_speaking_time: Estimate


class Example(NamedTuple):
    """A clip's words, each with its score over the clip's largest: from -1 to 1."""

    test: str
    ID: str
    label: str
    prediction: str
    words: list[tuple[str, float]]


def explanation_file(run: Path, method: str) -> Path:
    return run / f"explanation_{method}.csv"


@dataclass
class Findings:
    """The clips that have words, one row each, in the groups that the paper's Figure 1 has."""

    method: str
    groups: dict[str, pd.DataFrame]

    @classmethod
    def of_runs(
        cls, run: Path, control: Path | None = None, method: str | None = None
    ) -> Self | None:
        """Read a run and its control, by default for the first method that explained the run.

        There are no findings if no words were scored. A control counts only if the same method
        explained it, and then both are cut to the clips that they share.
        """
        methods = [name for name in METHODS if explanation_file(run, name).is_file()]
        if not methods:
            return None
        method = method or methods[0]
        clips, groups = _read_clips(explanation_file(run, method)), {}
        if control and explanation_file(control, method).is_file():
            others = _read_clips(explanation_file(control, method))
            shared = clips.index.intersection(others.index)
            clips, others = clips.loc[shared], others.loc[shared]
            groups["control, right"] = others[others["right"]]
        prefix = "shifted, " if groups else ""
        groups[f"{prefix}right"] = clips[clips["right"]]
        groups[f"{prefix}wrong"] = clips[~clips["right"]]
        return cls(method, groups) if len(clips) else None

    def top_words(self) -> dict[str, dict[str, list[Tally]]]:
        """Figure 1: for each class, each group's commonest top words, then its commonest errors."""
        *_, wrong = self.groups.values()
        columns = {name: (clips, "top_word") for name, clips in self.groups.items()}
        columns[MISTAKEN_FOR] = wrong, "prediction"
        labels = sorted({label for clips in self.groups.values() for label in clips["label"]})
        return {
            label: {
                name: _commonest(clips.loc[clips["label"] == label, column])
                for name, (clips, column) in columns.items()
            }
            for label in labels
        }

    def stopwords(self) -> list[Stopwords]:
        """A row for each group that has clips, with intervals over sentences."""
        rows = []
        for name, clips in self.groups.items():
            if len(clips):
                top, share, sentence = clips["top_is_stopword"], clips["share"], clips["sentence"]
                estimates = (
                    accuracy_interval(top, sentence),
                    mean_interval(share, sentence),
                    difference_interval(top, share, sentence),
                    mean_interval(clips["time_share"], sentence),
                )
                rows.append(Stopwords(name, len(clips), *estimates))
        return rows

    def examples(self) -> list[Example]:
        """The run's first few right and wrong answers. Clips come in a seeded, random order."""
        *_, right, wrong = self.groups.values()
        clips = pd.concat([right.head(EXAMPLES_OF_A_KIND), wrong.head(EXAMPLES_OF_A_KIND)])
        columns = ["test", "ID", "label", "prediction", "words"]
        return [Example(*row) for row in clips.reset_index()[columns].itertuples(index=False)]


def _commonest(names: Iterable[str]) -> list[Tally]:
    counts = Counter(sorted(names))
    return [Tally(name, n, n / counts.total()) for name, n in counts.most_common(WORDS_IN_A_ROW)]


def _read_clips(path: Path) -> pd.DataFrame:
    words = read_table(path, [*TEXTS, *NUMBERS])
    try:
        words = words[words["word"] != ""].astype(dict.fromkeys(NUMBERS, float))
    except ValueError as error:
        raise InputError(f"{path}: a time or score is not a number ({error})") from error
    if "occluded" not in words:  # an earlier file has this in its notes alone
        words["occluded"] = words["note"].str.contains("occluded").astype(str)
    for flag in ("stopword", "occluded"):
        words[flag] = words[flag].str.casefold() == "true"
    words["seconds"] = words["end"] - words["start"]
    words["stopword_seconds"] = words["seconds"] * words["stopword"]
    words["scored"] = list(zip(words["word"], words["score"], strict=True))
    by_clip = words.groupby(["test", "ID"], sort=False)
    top = words.loc[by_clip["score"].idxmax()].set_index(["test", "ID"])
    return top[["label", "prediction"]].assign(
        right=top["label"] == top["prediction"],
        top_word=top["word"].map(bare_word),
        occluded=top["occluded"],
        top_is_stopword=top["stopword"],
        share=by_clip["stopword"].mean(),
        time_share=by_clip["stopword_seconds"].sum() / by_clip["seconds"].sum(),
        sentence=by_clip["word"].agg(" ".join),
        words=by_clip["scored"].agg(_shaded),
    )


def _shaded(words: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    largest = max(abs(score) for _, score in words) or 1
    return [(word, score / largest) for word, score in words]
