"""A beam search that writes only a grammar's sentences, beside Whisper's own free transcript."""

import codecs
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slurpfood.encoders.meaning.whisper_search import Decoding
from slurpfood.enrolment.sentences.graph import Graph, Meaning, Prefix
from slurpfood.enrolment.sentences.spelling import letters, letters_begun_by

BEAMS = 6
CANDIDATES = 1000  # the likeliest tokens of a step, which alone are tried against the grammar
# A hypothesis is dropped this many nats behind the beam's best, a whole sentence or the free one.
BEHIND_BEAM, BEHIND_SENTENCE, BEHIND_FREE = 10, 5, 20


class Sentence(NamedTuple):
    text: str
    log_probability: float


class Found(NamedTuple):
    """The meanings that were found, each summed over its spellings, and the free transcript."""

    meanings: dict[Meaning, Sentence]
    free: Sentence


@dataclass(frozen=True)
class _Hypothesis:
    prefix: Prefix | None  # None for the free transcript
    written: bytes = b""
    letters: str = ""
    score: float = 0.0
    row: int = 0  # its parent's
    token: int = 0

    @property
    def sentence(self) -> Sentence:
        return Sentence(self.written.decode(errors="ignore").strip(), self.score)


@dataclass
class GrammarSearch:
    """The search of one clip.

    Parameters
    ----------
    vocabulary : list of bytes
        What each token writes. The token after the last one ends a transcript.
    """

    graph: Graph
    vocabulary: Sequence[bytes]
    meanings: dict[Meaning, Sentence] = field(default_factory=dict)

    def run(self, decoding: Decoding, most_tokens: int) -> Found:
        end = len(self.vocabulary)
        beam, free, free_is_open = [_Hypothesis(Prefix(self.graph))], _Hypothesis(None), True
        steps = decoding.first[None]
        for _ in range(most_tokens):
            if free_is_open:
                score, token = (value.item() for value in steps[-1].max(0))
                free = self._longer(free, len(steps) - 1, int(token), free.score + score)
                free_is_open = token != end
            self._finish(beam, steps[: len(beam), end].tolist())
            best = max((one.log_probability for one in self.meanings.values()), default=-math.inf)
            floor = max(free.score - BEHIND_FREE, best - BEHIND_SENTENCE)
            beam = self._advance(beam, steps[: len(beam), :end], floor)
            if not beam and not (free_is_open and self.meanings and free.score > best):
                break
            rows = beam + [free] * free_is_open
            steps = decoding.following([one.row for one in rows], [one.token for one in rows])
        return Found(self.meanings, free.sentence)

    def _finish(self, beam: list[_Hypothesis], end_scores: list[float]) -> None:
        for one, end_score in zip(beam, end_scores, strict=True):
            if one.letters and one.prefix and (meaning := one.prefix.meaning):
                new = replace(one, score=one.score + end_score).sentence
                old = self.meanings.get(meaning, Sentence("", -math.inf))
                likelier = max(old, new, key=lambda sentence: sentence.log_probability)
                total = np.logaddexp(old.log_probability, new.log_probability)
                self.meanings[meaning] = Sentence(likelier.text, float(total))

    def _advance(self, beam: list[_Hypothesis], steps: Tensor, floor: float) -> list[_Hypothesis]:
        """The best hypotheses that are a token longer. Those with the same letters become one."""
        totals = (steps + torch.tensor([one.score for one in beam])[:, None]).flatten()
        scores, places = totals.topk(min(CANDIDATES, len(totals)))
        kept: dict[tuple[str, bytes], _Hypothesis] = {}
        for score, place in zip(scores.tolist(), places.tolist(), strict=True):
            if score < floor or len(kept) == BEAMS:
                break
            row, token = divmod(place, steps.shape[1])
            written = beam[row].written + self.vocabulary[token]
            text, whole = codecs.utf_8_decode(written, "replace")
            spelt, lead = letters(text), written[whole:]
            prefix = beam[row].prefix.extended(spelt[len(beam[row].letters) :])
            if prefix and (not lead or letters_begun_by(lead) & {"", *prefix.next_letters}):
                floor = max(floor, score - BEHIND_BEAM)
                if same := kept.get((spelt, lead)):
                    kept[spelt, lead] = replace(same, score=float(np.logaddexp(same.score, score)))
                else:
                    kept[spelt, lead] = _Hypothesis(prefix, written, spelt, score, row, token)
        return list(kept.values())

    def _longer(self, free: _Hypothesis, row: int, token: int, score: float) -> _Hypothesis:
        piece = self.vocabulary[token] if token < len(self.vocabulary) else b""
        return _Hypothesis(None, free.written + piece, "", score, row, token)
