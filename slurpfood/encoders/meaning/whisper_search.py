"""Whisper's decoder and a beam search, arranged for many short clips."""

import heapq
import math
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from slurpfood.encoders.meaning.eight_bits import word_scores
from slurpfood.encoders.meaning.whisper_encoder import (
    EncodedClip,
    KeysAndValues,
    after_attention,
    heads,
    keys_and_values,
)


class Beam(NamedTuple):
    tokens: list[int]
    log_probability: float
    parent: int = 0  # its row in the decoder's last step


class Searched(NamedTuple):
    """A clip's beams, best first, and what the decoder expected after the prompt's first token."""

    beams: list[Beam]
    opening_logits: Tensor


def beam_search(
    whisper: Any,
    clips: Sequence[EncodedClip],
    prompt: Sequence[int],
    banned: Tensor,
    end: int,
    most_tokens: Sequence[int],
    beams: int,
) -> list[Searched]:
    """A beam that has ended keeps its place until better ones push it out, and costs nothing."""
    decoder = _Decoder(whisper, clips, prompt)
    opening, logits = decoder.logits(decoder.states[:, [0, -1]]).unbind(1)
    found = [[Beam([], 0.0)] for _ in clips]
    going = [list(own) for own in found]
    while True:
        scores, tokens = logits.index_fill_(1, banned, -math.inf).log_softmax(1).topk(beams)
        rows = enumerate(zip(scores.tolist(), tokens.tolist(), strict=True))
        for clip, own in enumerate(going):
            longer = [
                Beam([*beam.tokens, token], beam.log_probability + score, row)
                for beam, (row, steps) in zip(own, rows, strict=False)
                for score, token in zip(*steps, strict=True)
            ]
            ended = [beam for beam in found[clip] if beam not in own]
            found[clip] = heapq.nlargest(beams, ended + longer, attrgetter("log_probability"))
            going[clip] = [
                beam
                for beam in found[clip]
                if beam.tokens[-1] != end and len(beam.tokens) < most_tokens[clip]
            ]
        if not (live := list(chain(*going))):
            return list(map(Searched, found, opening))
        last = [beam.tokens[-1] for beam in live]
        decoder.advance([beam.parent for beam in live], last, list(map(len, going)))
        logits = decoder.logits(decoder.states[:, -1])


class Decoding:
    """One clip's decoder, for a search that chooses its own hypotheses.

    Attributes
    ----------
    first : Tensor
        The log-probabilities of the token after the prompt. Here and in `following`, the last is
        that of `end`: the special tokens after it are left out.
    """

    def __init__(self, whisper: Any, clip: EncodedClip, prompt: Sequence[int], end: int) -> None:
        self._decoder, self._end = _Decoder(whisper, [clip], prompt), end
        self.first = self._log_probabilities()[0]

    def following(self, parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """`[rows, tokens]`, where each row is one of the last step's with a token more."""
        self._decoder.advance(parents, tokens, [len(tokens)])
        return self._log_probabilities()

    def _log_probabilities(self) -> Tensor:
        logits = self._decoder.logits(self._decoder.states[:, -1])
        return logits[:, : self._end + 1].log_softmax(-1).cpu()


class _Decoder:
    """Rows of tokens, each about one of the clips. They share the products, and are never padded.

    Attributes
    ----------
    states : Tensor
        `[rows, tokens, width]`: the last layer's output for the prompt, and then the newest token.
    """

    def __init__(self, whisper: Any, clips: Sequence[EncodedClip], prompt: Sequence[int]) -> None:
        self._decoder, self._clips, self._device = whisper.decoder, clips, whisper.device
        self._past: list[KeysAndValues] = []
        self._read(torch.tensor([prompt] * len(clips), device=self._device), [1] * len(clips))

    def advance(self, parents: Sequence[int], tokens: Sequence[int], counts: list[int]) -> None:
        """Add a token to each of these rows, of which the clips in turn have `counts`."""
        rows, last = torch.tensor([parents, tokens], device=self._device)
        self._past = [(k.index_select(0, rows), v.index_select(0, rows)) for k, v in self._past]
        self._read(last[:, None], counts)

    def logits(self, states: Tensor) -> Tensor:
        return word_scores(self._decoder.embed_tokens, self._decoder.layer_norm(states)).float()

    def _read(self, tokens: Tensor, counts: list[int]) -> None:
        past, self._past = self._past, []
        seen = past[0][0].shape[2] if past else 0
        positions = self._decoder.embed_positions.weight[seen : seen + tokens.shape[1]]
        states = self._decoder.embed_tokens(tokens) + positions
        for depth, layer in enumerate(self._decoder.layers):
            attention, inputs = layer.self_attn, layer.self_attn_layer_norm(states)
            keys, values = keys_and_values(attention, inputs)
            if past:
                keys = torch.cat([past[depth][0], keys], 2)
                values = torch.cat([past[depth][1], values], 2)
            self._past.append((keys, values))
            queries = heads(attention, attention.q_proj(inputs))
            mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=not past)
            states = states + attention.out_proj(mixed.transpose(1, 2).flatten(2))

            attention, inputs = layer.encoder_attn, layer.encoder_attn_layer_norm(states)
            queries = heads(attention, attention.q_proj(inputs.view(1, -1, inputs.shape[-1])))
            by_clip = queries.split([count * tokens.shape[1] for count in counts], 2)
            heard = [
                F.scaled_dot_product_attention(own, *clip.layers[depth], clip.log_weights)
                for own, clip, count in zip(by_clip, self._clips, counts, strict=True)
                if count
            ]
            states = after_attention(layer, attention, states, torch.cat(heard, 2))
        self.states = states
