"""Whether a clip says one of a grammar's sentences, or something outside it.

The weights follow a logistic regression that was fitted on coffee orders, home commands, digits,
German sentences and Mandarin and Arabic words, against near misses of them.
"""

import math
import re
from typing import NamedTuple

from slurpfood.enrolment.sentences.graph import Meaning
from slurpfood.enrolment.sentences.search import Found, Sentence
from slurpfood.enrolment.sentences.spelling import letters

# In nats, beside the sentence's own log-probability.
BIAS = 4.6
FREE_WEIGHT = 0.3  # of the free transcript's: in noise, Whisper is sure of nothing
PER_BYTE, MOST_BYTES = 0.12, 50  # each word is a chance to mishear; bytes suit every script
PER_LETTER_LEFT_OUT = 0.3  # Whisper is too ready to stop early, or to skip a word
OTHER_NUMBER = 3.0  # it is never quite sure of a number, even one that is out of range
# No second opinion is needed on a sentence this likely, and this far ahead of other meanings.
SURE_LOG_PROBABILITY, SURE_LEAD = -2.5, 3.0


class Verdict(NamedTuple):
    """A meaning, the log-odds against speech outside the grammar, and its share among rivals."""

    meaning: Meaning
    log_odds: float
    share: float
    is_sure: bool


def verdict_on(found: Found) -> Verdict | None:
    """None if no sentence comes close."""
    if not found.meanings:
        return None
    odds = {meaning: log_odds(own, found.free) for meaning, own in found.meanings.items()}
    best, *others = sorted(odds, key=odds.__getitem__, reverse=True)
    is_likely = found.meanings[best].log_probability > SURE_LOG_PROBABILITY and odds[best] > 0
    is_ahead = not others or odds[best] - odds[others[0]] > SURE_LEAD
    share = 1 / sum(math.exp(own - odds[best]) for own in odds.values())
    return Verdict(best, odds[best], share, is_likely and is_ahead)


def log_odds(sentence: Sentence, free: Sentence) -> float:
    ours, theirs = letters(sentence.text), letters(free.text)
    our_numbers, their_numbers = (set(re.findall(r"\d+", text)) for text in (ours, theirs))
    return (
        BIAS
        + sentence.log_probability
        - FREE_WEIGHT * free.log_probability
        + PER_BYTE * min(len(ours.encode()), MOST_BYTES)
        - PER_LETTER_LEFT_OUT * max(len(theirs) - len(ours), 0)
        - OTHER_NUMBER * bool(our_numbers and their_numbers - our_numbers)
    )
