"""When each word of a transcript was said, by forced alignment to a CTC model's outputs."""

from collections.abc import Mapping
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any, Self

import torch
from torch import Tensor
from torchaudio.functional import forced_align, merge_tokens

from slurpfood.encoders.base import Backbone
from slurpfood.encoders.hub import model_folder
from slurpfood.encoders.phones.ctc import CtcModel
from slurpfood.explain.words import WILDCARD_NOTE, Span, windows, written_words
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json
from slurpfood_prep.text import bare_word

SEPARATOR = "|"
# A wildcard matches any output, at this cost a frame so that it takes no more frames than it must.
WILDCARD_COST = 1.0
# A letter is one frame in the middle of its sound, so words reach this far past their letters.
MARGIN_SECONDS = 0.08
LEAST_MATCH = 0.15  # the mean probability of a transcript's letters, where they fit best


class Aligner(Backbone):
    """A CTC model of letters. It is a backbone so that its outputs are cached like any other's."""

    def __init__(self, model: CtcModel, vocabulary: Mapping[str, int]) -> None:
        super().__init__()
        self.model = model
        self.letters = {s.lower(): number for s, number in vocabulary.items() if len(s) == 1}
        self.separator = self.letters.pop(SEPARATOR)
        self.wildcard = model.model.config.vocab_size

    @classmethod
    def from_source(cls, source: str) -> Self:
        vocabulary = read_json(model_folder(source, needs="vocab.json") / "vocab.json")
        if SEPARATOR not in vocabulary:
            raise InputError(f"{source} cannot align words: its vocab.json has no {SEPARATOR!r}")
        return cls(CtcModel.from_source(source), vocabulary)

    def front_end(self, clip: Tensor) -> Tensor:
        return self.model.logits(clip).log_softmax(dim=1)

    def settings(self) -> dict[str, Any]:
        return self.model.settings()

    def align(self, transcript: str, log_probabilities: Tensor, seconds: float) -> list[Span]:
        """The words' spans or, if they cannot be found, windows of time that say why."""
        words = written_words(transcript)
        spellings = [self._spell(word) for word in words]
        targets = [token for spelling in spellings for token in (*spelling, self.separator)][:-1]
        written = [c in self.letters for word in words for c in bare_word(word) if c.isalpha()]
        if written and fmean(written) < 0.5:
            return windows(seconds, "not aligned: the aligner lacks its alphabet")
        if len(log_probabilities) < len(targets) + sum(a == b for a, b in pairwise(targets)):
            return windows(seconds, "not aligned: too short for its transcript")

        anything = log_probabilities.amax(dim=1, keepdim=True) - WILDCARD_COST
        outputs = torch.cat([log_probabilities, anything], dim=1)
        path, scores = forced_align(outputs[None], torch.tensor([targets]), blank=self.model.blank)
        found = merge_tokens(path[0], scores[0].exp(), self.model.blank)
        match = [span.score for span in found if span.token != self.separator]
        if fmean(match) < LEAST_MATCH:
            return windows(seconds, "not aligned: the audio does not match its transcript")

        runs = groupby(found, lambda span: span.token == self.separator)
        letters = [list(run) for is_separator, run in runs if not is_separator]
        step = seconds / len(log_probabilities)
        times = _widened([(run[0].start * step, run[-1].end * step) for run in letters], seconds)
        return [
            Span(word, start, end, WILDCARD_NOTE if self.wildcard in spelling else "")
            for word, spelling, (start, end) in zip(words, spellings, times, strict=True)
        ]

    def _spell(self, word: str) -> list[int]:
        """Digits, `@` and whatever else the model cannot write become one wildcard a run."""
        tokens = [self.letters.get(character, self.wildcard) for character in bare_word(word)]
        return [
            token
            for before, token in pairwise([self.separator, *tokens])
            if not before == token == self.wildcard
        ]


def _widened(times: list[tuple[float, float]], seconds: float) -> list[tuple[float, float]]:
    """Add the margin, but stop half-way to the next word."""
    limits = [0, *((end + start) / 2 for (_, end), (start, _) in pairwise(times)), seconds]
    return [
        (max(start - MARGIN_SECONDS, earliest), min(end + MARGIN_SECONDS, latest))
        for (start, end), (earliest, latest) in zip(times, pairwise(limits), strict=True)
    ]
