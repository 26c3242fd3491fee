"""Whisper's encoder and a beam search, arranged for many short clips.

Whisper expects 30 s, and babbles if the silence after a command is cut off. So the silence is
thinned instead: one frame stands for a run of them, and attention counts it that many times.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SILENCE_STRIDE = 24

KeysAndValues = tuple[Tensor, Tensor]


@dataclass
class EncodedClip:
    """One clip as the decoder attends to it: keys and values by layer, and each frame's weight."""

    layers: list[KeysAndValues]
    log_weights: Tensor


def encode(whisper: Any, mel: Tensor, silence_stride: int = SILENCE_STRIDE) -> EncodedClip:
    """Encode `[bands, steps]`, which ends in silence unless it fills the whole window."""
    encoder, positions = whisper.encoder, whisper.encoder.embed_positions.weight
    frames = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel.to(positions.dtype))))).T
    # The last two frames feel the edge of the convolutions; the one before is plain silence.
    whole = len(frames) if len(frames) == len(positions) else len(frames) - 2
    starts = torch.arange(len(positions), device=mel.device)[whole::silence_stride]
    runs = (len(positions) - starts).clamp(max=silence_stride)
    silence = frames[whole - 1] + positions[starts + runs // 2]
    states = torch.cat([frames[:whole] + positions[:whole], silence])[None]
    log_weights = F.pad(runs.log(), (whole, 0)).to(states.dtype).view(1, 1, 1, -1)
    for layer in encoder.layers:
        states = layer(states, log_weights)
    states = encoder.layer_norm(states)
    layers = [_keys_and_values(layer.encoder_attn, states) for layer in whisper.decoder.layers]
    return EncodedClip(layers, log_weights)


def next_token_logits(whisper: Any, clips: Sequence[EncodedClip], token: int) -> Tensor:
    """`[clips, vocabulary]` after a first `token`."""
    tokens = torch.full((len(clips), 1, 1), token, device=whisper.device)
    return _next_logits(whisper.decoder, tokens, [], list(clips))[0][:, 0].float()


def beam_search(
    whisper: Any,
    clips: Sequence[EncodedClip],
    prompt: Sequence[int],
    banned: Tensor,
    end: int,
    most_tokens: Sequence[int],
    beams: int,
) -> list[list[tuple[list[int], float]]]:
    """Each clip's likeliest token sequences with their log-probabilities, best first."""
    device = banned.device
    live = list(range(len(clips)))
    found: dict[int, list[tuple[list[int], float]]] = {}
    tokens = torch.tensor(prompt, device=device).expand(len(clips), 1, -1)
    scores = torch.zeros(len(clips), 1, device=device)
    past: list[KeysAndValues] = []
    while live:
        logits, past = _next_logits(whisper.decoder, tokens, past, [clips[i] for i in live])
        steps = logits.float().index_fill(-1, banned, -math.inf).log_softmax(-1)
        ended = tokens[..., -1] == end
        steps[ended] = -math.inf
        steps[..., end].masked_fill_(ended, 0)
        scores, best = (scores[..., None] + steps).flatten(1).topk(beams)
        parents = best // steps.shape[-1]
        parents += torch.arange(len(live), device=device)[:, None] * tokens.shape[1]
        tokens = torch.cat([tokens.flatten(0, 1)[parents], best[..., None] % steps.shape[-1]], -1)
        for row, clip in enumerate(live):
            written = tokens[row, :, len(prompt) :]
            if (written[:, -1] == end).all() or written.shape[1] >= most_tokens[clip]:
                found[clip] = list(zip(written.tolist(), scores[row].tolist(), strict=True))
        going = [row for row, clip in enumerate(live) if clip not in found]
        live, tokens, scores = [live[row] for row in going], tokens[going], scores[going]
        past = _rows(past, parents[going].flatten())
    return [found[clip] for clip in range(len(clips))]


class Decoding:
    """One clip's decoder, for a search that chooses its own hypotheses.

    Attributes
    ----------
    first : Tensor
        The log-probabilities of the token after the prompt. Here and in `following`, the last is
        that of `end`: the special tokens after it are left out.
    """

    def __init__(self, whisper: Any, clip: EncodedClip, prompt: Sequence[int], end: int) -> None:
        self._decoder, self._clip, self._end = whisper.decoder, clip, end
        self._tokens = torch.tensor([prompt], device=whisper.device)
        self._past: list[KeysAndValues] = []
        self.first = self._step()[0]

    def following(self, parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """`[rows, tokens]`, where each row is one of the last step's with a token more."""
        rows, last = (self._tokens.new_tensor(numbers) for numbers in (parents, tokens))
        self._tokens = torch.cat([self._tokens[rows], last[:, None]], 1)
        self._past = _rows(self._past, rows)
        return self._step()

    def _step(self) -> Tensor:
        logits, self._past = _next_logits(
            self._decoder, self._tokens[None], self._past, [self._clip]
        )
        return logits[0, :, : self._end + 1].float().log_softmax(-1).cpu()


def _rows(past: list[KeysAndValues], rows: Tensor) -> list[KeysAndValues]:
    return [(keys.index_select(0, rows), values.index_select(0, rows)) for keys, values in past]


def _next_logits(
    decoder: Any, tokens: Tensor, past: list[KeysAndValues], clips: list[EncodedClip]
) -> tuple[Tensor, list[KeysAndValues]]:
    """One step for `[clips, beams, tokens]`. Clips share the products, but are never padded."""
    seen, length = past[0][0].shape[2] if past else 0, tokens.shape[-1]
    states = decoder.embed_tokens(tokens.flatten(0, 1)[:, seen:])
    states = states + decoder.embed_positions.weight[seen:length]
    present = []
    for depth, layer in enumerate(decoder.layers):
        attention, inputs = layer.self_attn, layer.self_attn_layer_norm(states)
        keys, values = _keys_and_values(attention, inputs)
        if past:
            keys = torch.cat([past[depth][0], keys], 2)
            values = torch.cat([past[depth][1], values], 2)
        present.append((keys, values))
        queries = _heads(attention, attention.q_proj(inputs))
        mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=not past)
        states = states + attention.out_proj(mixed.transpose(1, 2).flatten(2))

        attention, inputs = layer.encoder_attn, layer.encoder_attn_layer_norm(states)
        queries = _heads(attention, attention.q_proj(inputs).view(len(clips), -1, states.shape[-1]))
        mixed = torch.cat(
            [
                F.scaled_dot_product_attention(own, *clip.layers[depth], clip.log_weights)
                for own, clip in zip(queries.split(1), clips, strict=True)
            ]
        )
        states = states + attention.out_proj(mixed.transpose(1, 2).reshape(states.shape))
        states = states + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(states))))
    logits = F.linear(decoder.layer_norm(states[:, -1]), decoder.embed_tokens.weight)
    return logits.unflatten(0, tokens.shape[:2]), present


def _keys_and_values(attention: Any, states: Tensor) -> KeysAndValues:
    keys, values = attention.k_proj(states), attention.v_proj(states)
    return _heads(attention, keys).contiguous(), _heads(attention, values).contiguous()


def _heads(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
