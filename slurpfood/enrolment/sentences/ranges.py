"""A sentences file's ranges of numbers."""

from hassil.intents import RangeFractionType, RangeSlotList

from slurpfood.enrolment.sentences.document import Part
from slurpfood.enrolment.sentences.numbers import language_code

MOST_NUMBERS = 10_001
# The last three say how a number is typed, which speech does not show.
OPTIONAL_KEYS = ("step", "fractions", "multiplier", "words_language", "type", "digits", "words")


def described_range(part: Part) -> RangeSlotList:
    keys = part.fields(["from", "to"], OPTIONAL_KEYS)
    bounds = [keys[key].number(whole=True) for key in ("from", "to", "step") if key in keys]
    numbers = checked_range(part, *bounds)
    if fractions := keys.get("fractions"):
        if fractions.text() not in list(RangeFractionType):
            fractions.fail(f"`fractions` must be halves or tenths, not {fractions.text()!r}")
        numbers.fraction_type = RangeFractionType(fractions.text())
    if "multiplier" in keys:
        numbers.multiplier = keys["multiplier"].number()
    if "words_language" in keys:
        numbers.words_language = language_code(keys["words_language"].text())
    return numbers


def checked_range(part: Part, start: int, stop: int, step: int = 1) -> RangeSlotList:
    if start > stop or step < 1:
        part.fail(f"a range must rise, but goes from {start} to {stop} in steps of {step}")
    if (count := (stop - start) // step + 1) > MOST_NUMBERS:
        part.fail(f"a range has {count:,} numbers. The limit is {MOST_NUMBERS:,}.")
    return RangeSlotList(None, start, stop, step)
