"""A sentence's words, with the place of each entity among them."""

import re
from typing import NamedTuple, Self

from rapidfuzz.distance import Indel

from slurpfood_prep.entities import MARK, UNANNOTATED, Entity, entities_in
from slurpfood_prep.words import IS_UNSPACED, joined, words_of

LEAST_ALIKE = 0.8  # a marked sentence and its transcript. SLURP's differ in spelling here and there
LETTER = rf"(?:(?!{IS_UNSPACED})[\w'’])"
MARKED_WORD = re.compile(rf"((?<!{LETTER}){LETTER}*|){MARK.pattern}({LETTER}*)")


class Span(NamedTuple):
    """An entity that fills `words[start:stop]`."""

    type: str
    start: int
    stop: int


class Tagged(NamedTuple):
    """`spans` are in order and never overlap. They are None if nobody has annotated the words."""

    words: list[str]
    spans: list[Span] | None

    @classmethod
    def of_row(cls, transcript: str, cell: str, numbers_in: str | None = None) -> Self:
        """From a manifest's `transcript` and `entities`.

        The same sentence, marked, is taken as it is. Other entities are looked for in the
        transcript, and a LookupError names one that is not there.

        >>> Tagged.of_row("From ten to ten.", "[start : ten] [end : ten]").spans
        [Span(type='start', start=1, stop=2), Span(type='end', start=3, stop=4)]
        """
        entities = entities_in(cell)
        words, spans = words_of(transcript, numbers_in), list[Span]()
        if entities and words_of(MARK.sub(" ", cell)):
            marked = cls._of_marked(cell, numbers_in)
            if Indel.normalized_similarity(*map(" ".join, (marked.words, words))) >= LEAST_ALIKE:
                return marked
        for entity in entities:
            spans.append(_found(entity, words_of(entity.filler, numbers_in), words, spans))
        in_order = sorted(spans, key=lambda span: span.start)
        return cls(words, None if cell == UNANNOTATED else in_order)

    @classmethod
    def _of_marked(cls, sentence: str, numbers_in: str | None) -> Self:
        before, *rest = MARK.split(MARKED_WORD.sub(_around_whole_words, sentence))
        words, spans = words_of(before, numbers_in), []
        for slot, filler, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            if own := words_of(filler, numbers_in):
                spans.append(Span(slot, len(words), len(words) + len(own)))
            words += own + words_of(after, numbers_in)
        return cls(words, spans)

    @property
    def entities(self) -> list[Entity]:
        return [Entity(slot, joined(self.words[a:b])) for slot, a, b in self.spans or ()]


def _around_whole_words(found: re.Match[str]) -> str:
    """A mark within a word takes all of it, since a test's words come undivided.

    >>> Tagged.of_row("서울에 가", "[city : 서울]에 가").entities
    [Entity(type='city', filler='서울에')]
    """
    before, slot, filler, after = found.groups()
    if len(words_of(before + filler)) < len(words_of(f"{before} {filler}")):
        before, filler = "", before + filler
    if len(words_of(filler + after)) < len(words_of(f"{filler} {after}")):
        filler, after = filler + after, ""
    return f"{before}{Entity(slot, filler)}{after}"


def _found(entity: Entity, filler: list[str], words: list[str], earlier: list[Span]) -> Span:
    """The first free place after the last entity, or else anywhere."""
    taken = {place for span in earlier for place in range(span.start, span.stop)}
    after = earlier[-1].stop if earlier else 0
    for start in [*range(after, len(words)), *range(after)]:
        stop = start + len(filler)
        if filler and words[start:stop] == filler and taken.isdisjoint(range(start, stop)):
            return Span(entity.type, start, stop)
    raise LookupError(f"{entity} is not in its transcript")
