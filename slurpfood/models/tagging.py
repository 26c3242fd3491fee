"""The head that tags words, and the way between its tags and entities."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slurpfood.models.crf import IMPOSSIBLE, OUTSIDE, Lattice, forbidden_moves
from slurpfood_prep.tagged import Span, Tagged


class TagHead(nn.Module):
    """Scores a word's type and its place in an entity apart, so rare types learn from the others.

    The intent has a say in the types: a name is an artist's in one command, a contact's in another.
    An entity is kept if its words' mean probability of that type reaches `least_confidence`.
    """

    forbidden: Tensor

    def __init__(
        self, width: int, intents: int, types: Sequence[str], least_confidence: float = 0
    ) -> None:
        super().__init__()
        self.types, self.least_confidence = list(types), least_confidence
        self.of_type, self.of_place = nn.Linear(width, len(types)), nn.Linear(width, 2)
        self.by_intent = nn.Parameter(torch.zeros(intents, len(types)))
        self.register_buffer("forbidden", forbidden_moves(len(types)), persistent=False)
        self.transitions = nn.Parameter(torch.zeros(self.forbidden.shape))

    def forward(self, words: Tensor, is_word: Tensor, intent_probabilities: Tensor) -> Lattice:
        """From `[sentences, words, width]`."""
        types = self.of_type(words) + (intent_probabilities @ self.by_intent)[:, None]
        inside = (types[..., None] + self.of_place(words)[..., None, :]).flatten(2)
        moves = self.transitions.masked_fill(self.forbidden, IMPOSSIBLE)
        return Lattice(F.pad(inside, (1, 0)), moves, is_word)

    def tags_of(self, sentence: Tagged) -> Tensor:
        """An entity of a type that training lacks is left outside."""
        tags = [OUTSIDE] * len(sentence.words)
        for slot, start, stop in sentence.spans or ():
            if slot in self.types:
                first = 2 * self.types.index(slot) + 1
                tags[start:stop] = [first] + [first + 1] * (stop - start - 1)
        return torch.tensor(tags, dtype=torch.long)

    def spans(self, lattice: Lattice) -> list[list[Span]]:
        """Each sentence's entities."""
        by_type = lattice.marginals()[..., 1:].unflatten(2, (-1, 2)).sum(3).cpu().numpy()
        return [
            [
                Span(self.types[slot], start, stop)
                for slot, start, stop in _runs(tags)
                if probabilities[start:stop, slot].mean() >= self.least_confidence
            ]
            for tags, probabilities in zip(lattice.best_tags().tolist(), by_type, strict=True)
        ]


def _runs(tags: list[int]) -> Iterator[tuple[int, int, int]]:
    """Each entity's type, start and stop.

    >>> list(_runs([0, 3, 4, 3, 0, 1]))
    [(1, 1, 3), (1, 3, 4), (0, 5, 6)]
    """
    for start, tag in enumerate(tags):
        if tag % 2:
            stop = start + 1
            while tags[stop : stop + 1] == [tag + 1]:
                stop += 1
            yield tag // 2, start, stop
