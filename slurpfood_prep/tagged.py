"""A sentence's words, with the place of each entity among them."""

from typing import NamedTuple, Self

from slurpfood_prep.entities import MARK, UNANNOTATED, Entity, entities_in
from slurpfood_prep.words import joined, words_of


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

        A whole marked sentence is taken as it is. Entities alone are looked for in the transcript,
        and a LookupError names one that is not there.

        >>> Tagged.of_row("From ten to ten.", "[start : ten] [end : ten]").spans
        [Span(type='start', start=1, stop=2), Span(type='end', start=3, stop=4)]
        """
        entities = entities_in(cell)
        if entities and words_of(MARK.sub(" ", cell)):
            return cls._of_marked(cell, numbers_in)
        words, spans = words_of(transcript, numbers_in), list[Span]()
        for entity in entities:
            spans.append(_found(entity, words_of(entity.filler, numbers_in), words, spans))
        in_order = sorted(spans, key=lambda span: span.start)
        return cls(words, None if cell == UNANNOTATED else in_order)

    @classmethod
    def _of_marked(cls, sentence: str, numbers_in: str | None) -> Self:
        before, *rest = MARK.split(sentence)
        words, spans = words_of(before, numbers_in), []
        for slot, filler, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            if own := words_of(filler, numbers_in):
                spans.append(Span(slot, len(words), len(words) + len(own)))
            words += own + words_of(after, numbers_in)
        return cls(words, spans)

    @property
    def entities(self) -> list[Entity]:
        return [Entity(slot, joined(self.words[a:b])) for slot, a, b in self.spans or ()]


def _found(entity: Entity, filler: list[str], words: list[str], earlier: list[Span]) -> Span:
    """The first free place after the last entity, or else anywhere."""
    taken = {place for span in earlier for place in range(span.start, span.stop)}
    after = earlier[-1].stop if earlier else 0
    for start in [*range(after, len(words)), *range(after)]:
        stop = start + len(filler)
        if filler and words[start:stop] == filler and taken.isdisjoint(range(start, stop)):
            return Span(entity.type, start, stop)
    raise LookupError(f"{entity} is not in its transcript")
