"""What enrolment found out, in words for the person who made the recordings."""

from dataclasses import dataclass

import pandas as pd

from slurpfood.enrolment.inspection import Remarks
from slurpfood.enrolment.threshold import Rates
from slurpfood.statistics import Estimate, accuracy_interval

MOST_CONFUSIONS = 10
GOOD_ENOUGH, TOO_FEW = 0.98, 0.5
SELDOM_UNDERSTOOD = (
    "Your takes of a command are too unlike each other to tell it from other speech. Have each "
    "wording said by every speaker or, if only commands will be said, use --always_answer."
)
ALWAYS_ANSWERS = "With --always_answer, `predict` takes every other word for a command."
ONE_SPEAKER = (
    "Other one-speaker models, in three languages, understood 40% to 92% of new speakers' "
    "commands, and took 0% to 21% of other words for one."
)


@dataclass
class Advice:
    """`str(advice)` is the report.

    Attributes
    ----------
    recordings : DataFrame
        Those in the model.
    trials : DataFrame
        From `cross_validate`.
    across_speakers : bool
        Whether the trials held out speakers, or only takes.
    rates, small_rates : Rates, optional
        What `predict` gets in such trials, with the whole model and with its small export.
    """

    recordings: pd.DataFrame
    trials: pd.DataFrame
    across_speakers: bool
    left_out: Remarks
    doubtful: Remarks
    always_answers: bool = False
    rates: Rates | None = None
    small_rates: Rates | None = None

    def __str__(self) -> str:
        sections = {
            "Enrolled": self.contents(),
            "What to expect": self.expectation(),
            "Commands that get confused": self.confusions(),
            "Files that look wrong": self.files(),
            "What would help most": self.next_step(),
        }
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())

    def contents(self) -> list[str]:
        speakers, intents = (sorted(set(self.recordings[key])) for key in ("speaker", "intent"))
        return [
            f"Recordings: {len(self.recordings)}",
            f"Speakers: {', '.join(speakers)}",
            f"Commands: {', '.join(intents)}",
        ]

    def expectation(self) -> list[str]:
        if not self.across_speakers:
            return [
                "The accuracy on a new speaker cannot be known: that takes two speakers who have "
                "recorded the same commands.",
                ALWAYS_ANSWERS if self.always_answers else ONE_SPEAKER,
            ]
        accuracy = accuracy_interval(self._right(), self.trials["speaker"], distinct_rows=True)
        lines = [
            "For a few new speakers in a quiet room, from leaving each of yours out in turn:",
            *(self._rates(self.rates) if self.rates else [ALWAYS_ANSWERS]),
            f"Accuracy on a new speaker: {accuracy.value:.1%} (95% interval {accuracy.low:.0%} to "
            f'{accuracy.high:.0%}), if it never says "not understood" (--always_answer).',
        ]
        if untried := sorted(set(self.recordings["intent"]) - set(self.trials["intent"])):
            lines.append(
                f"Not counted, as only one speaker recorded them: {', '.join(untried)}. "
                "If two of these are one command, give their folders the same name."
            )
        return lines

    def _rates(self, rates: Rates) -> list[str]:
        accepted, false_accepts = map(_in_words, rates)
        lines = [
            f"Commands understood: {accepted}.",
            f"Other words taken for a command: {false_accepts}. "
            "To keep out one that sounds like a command, enrol it too.",
            "--sensitivity above 0.5 raises both figures, and below it lowers both.",
        ]
        if rates.accepted.value < TOO_FEW:
            lines.append(SELDOM_UNDERSTOOD)
        if self.small_rates:
            lines.append(f"Exported small: {' and '.join(map(_in_words, self.small_rates))}.")
        return lines

    def confusions(self) -> list[str]:
        if self.trials.empty:
            return ["This cannot be known from one recording of each command."]
        totals = self.trials["intent"].value_counts()
        mistakes = self.trials[~self._right()].value_counts(["intent", "answer"])
        return [
            f"{intent} was heard as {answer} in {count} of {totals[intent]} recordings"
            for (intent, answer), count in mistakes.head(MOST_CONFUSIONS).items()
        ] or ["None."]

    def files(self) -> list[str]:
        remarks = self.doubtful | {name: f"{why} (left out)" for name, why in self.left_out.items()}
        return [f"{name}: {remark}" for name, remark in sorted(remarks.items())] or ["None."]

    def next_step(self) -> list[str]:
        margins = self.trials[["margin_half_speakers", "margin_half_takes"]].mean()
        if not self.across_speakers or pd.isna(margins["margin_half_speakers"]):
            return ["More speakers: with fewer than three, it has heard too few voices."]
        if pd.isna(margins["margin_half_takes"]):
            return ["More speakers, as a rule. With two takes of each command it can be measured."]
        more, less = "speakers", "takes"
        if margins["margin_half_takes"] < margins["margin_half_speakers"]:
            more, less = less, more
        lines = [f"More {more}: halving your {more} hurt more than halving your {less}."]
        if self.rates and self.rates.accepted.value >= GOOD_ENOUGH:
            lines.append("But there is little left to gain.")
        return lines

    def _right(self) -> pd.Series:
        return self.trials["answer"] == self.trials["intent"]


def _in_words(rate: Estimate) -> str:
    return f"{rate.value:.0%} (95% interval {rate.low:.0%} to {rate.high:.0%})"
