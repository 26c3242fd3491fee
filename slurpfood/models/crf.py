"""A linear-chain conditional random field over BIO tags.

Tag 0 is outside any entity. Type `t` has `2t + 1` for its first word and `2t + 2` for the others.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

OUTSIDE = 0
IMPOSSIBLE = -1e4
TINY = 1e-30


def forbidden_moves(types: int) -> Tensor:
    """`[from, to]`: an entity goes on only after a word of its own type."""
    tags = torch.arange(2 * types + 1)
    type_of, goes_on = (tags + 1) // 2, (tags % 2 == 0) & (tags != OUTSIDE)
    return goes_on & (type_of[:, None] != type_of)


class Lattice(NamedTuple):
    """The score of every way to tag a batch of sentences. Each starts from `OUTSIDE`."""

    emissions: Tensor  # [sentences, words, tags]
    transitions: Tensor  # [from, to]
    is_word: Tensor  # [sentences, words]

    def negative_log_likelihood(self, tags: Tensor) -> Tensor:
        """Of each sentence's `tags`."""
        earlier = F.pad(tags, (1, 0), value=OUTSIDE)[:, :-1]
        steps = self.emissions.gather(2, tags[..., None])[..., 0] + self.transitions[earlier, tags]
        return self.log_partition() - (steps * self.is_word).sum(1)

    def log_partition(self) -> Tensor:
        scores, moves = self._start(), self.transitions.exp()
        for emission, is_word in zip(self.emissions.unbind(1), self.is_word.T, strict=True):
            top = scores.detach().amax(1, keepdim=True)  # so that a product can do the sums
            ahead = ((scores - top).exp() @ moves + TINY).log() + top + emission
            scores = torch.where(is_word[:, None], ahead, scores)
        return scores.logsumexp(1)

    def marginals(self) -> Tensor:
        """Each tag's probability at each word, which is the gradient of the log partition."""
        if not self.is_word.numel():
            return torch.zeros_like(self.emissions)
        with torch.enable_grad():
            emissions = self.emissions.detach().requires_grad_()
            total = self._replace(emissions=emissions).log_partition().sum()
            return torch.autograd.grad(total, emissions)[0]

    def best_tags(self) -> Tensor:
        """By Viterbi's search. Padding is `OUTSIDE`."""
        scores, back = self._start(), []
        for emission, is_word in zip(self.emissions.unbind(1), self.is_word.T, strict=True):
            best, earlier = (scores[is_word, None, :] + self.transitions.T).max(2)
            scores[is_word] = best + emission[is_word]
            back.append(earlier)
        tags, last = torch.zeros_like(self.is_word, dtype=torch.long), scores.argmax(1)
        for place, is_word in reversed(list(enumerate(self.is_word.T))):
            tags[is_word, place] = last[is_word]
            last[is_word] = back[place].gather(1, last[is_word, None])[:, 0]
        return tags

    def _start(self) -> Tensor:
        scores = self.emissions.new_full((len(self.emissions), len(self.transitions)), IMPOSSIBLE)
        scores[:, OUTSIDE] = 0
        return scores
