"""Speakers and intents, read from files' names by a pattern such as `{intent}_{speaker}_{take}`."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from slurpfood_prep.errors import InputError, refuse

FIELD = re.compile(r"\{(\w*)\}")
LONE_SPEAKER = "speaker"


class Reading(NamedTuple):
    speaker: str
    intent: str


def read_names(names: Sequence[str], pattern: str, folder: Path) -> list[Reading]:
    """The speaker and intent in each name. Fields of any other name are passed over.

    Where the separator also occurs within those two, the other names show where they part.

    >>> names = ["zoom_in_jo_1", "open_jo_1", "zoom_in_mary_ann_1", "open_mary_ann_1"]
    >>> read_names(names, "{intent}_{speaker}_{take}", Path())[2]
    Reading(speaker='mary_ann', intent='zoom_in')
    """
    expression = _expression(pattern)
    by_length = [
        re.compile(expression.replace("{length}", f"{{{length}}}"), re.IGNORECASE)
        for length in range(1, max(map(len, names)) + 1)
    ]
    possible = [_readings(name, by_length) for name in names]
    unmatched = [name for name, readings in zip(names, possible, strict=True) if not readings]
    refuse(f"{folder}: these names do not fit {pattern}", unmatched)
    pairs = {reading for readings in possible for reading in readings}
    intents_of = Counter(pair.speaker for pair in pairs)
    speakers_of = Counter(pair.intent for pair in pairs)
    in_every_name = set.intersection(*({one.speaker for one in readings} for readings in possible))

    def support(reading: Reading) -> tuple[int, ...]:
        """Of equals, `open_speaker_1` is by speaker_1, and `jo_turn_on` says turn_on.

        But all that a lone speaker's names share is her name, as in `open_mary_ann`.
        """
        speaker, intent = reading
        length = len(speaker if speaker in in_every_name else intent)
        return intents_of[speaker], speakers_of[intent], not speaker.isdigit(), length

    def is_shared(reading: Reading) -> bool:
        return intents_of[reading.speaker] > 1 and speakers_of[reading.intent] > 1

    chosen = [max(readings, key=support) for readings in possible]
    speakers, intents = map(set, zip(*chosen, strict=True))
    has_rival = any(map(is_shared, pairs))
    none_say_the_same = len(set(chosen)) == len(intents) and (len(speakers) > 1 or has_rival)
    may_begin_both = (  # as turn does in `jo_turn_on` and `jo_turn_off`
        len(intents) == 2
        and len(in_every_name) > 1
        and expression.find("<speaker>") < expression.find("<intent>")
    )
    if none_say_the_same or may_begin_both:
        refuse(
            f"{folder}: in these names, it is unclear which part is the speaker and which the "
            "intent. Put all that is neither into the pattern, or part them with another mark",
            [name for name, readings in zip(names, possible, strict=True) if len(readings) > 1],
        )
    return chosen


def _expression(pattern: str) -> str:
    """A regular expression, with `{length}` for the length of the intent."""
    parts = FIELD.split(pattern)
    texts, fields = parts[::2], [name.lower() for name in parts[1::2]]
    fields = ["intent" if name == "command" else name for name in fields]
    if fields.count("intent") != 1 or fields.count("speaker") > 1:
        raise InputError(
            f"The pattern {pattern} needs one {{intent}}, and at most one {{speaker}}, "
            'as in "{intent}_{speaker}_{take}"'
        )
    groups = {"intent": "(?P<intent>[^/]{length})", "speaker": "(?P<speaker>[^/]+?)"}
    expression = re.escape(texts[0])
    for field, before, after in zip(fields, texts, texts[1:], strict=False):
        # Any other field stops at the marks around it or, if it touches a name, is a number.
        marks = re.escape("".join(mark for mark in before[-1:] + after[:1] if not mark.isalnum()))
        expression += groups.get(field, f"[^/{marks}]+" if before or after else r"(?<!\d)\d+")
        expression += re.escape(after)
    return expression


def _readings(name: str, by_length: Sequence[re.Pattern[str]]) -> list[Reading]:
    matches = filter(None, (expression.fullmatch(name) for expression in by_length))
    return [Reading(one.groupdict().get("speaker", LONE_SPEAKER), one["intent"]) for one in matches]
