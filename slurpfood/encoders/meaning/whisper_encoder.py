"""Whisper's encoder on a clip's own frames, without the silence that pads it to 30 s.

Whisper babbles if that silence is cut off, since attention rests on a few of its frames. But they
come out much the same after any clip. So they are computed once, and kept as a few groups of like
frames, each of which attention counts as many times as it has frames past the clip's end.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform
from torch import Tensor

SILENCE_GROUPS = 32
NO_GROUP = -1
EDGE_FRAMES = 2  # these last ones feel the edge of the convolutions

KeysAndValues = tuple[Tensor, Tensor]


class Padded(NamedTuple):
    states: Tensor  # [frames, width], which go through the layers
    means: Tensor  # as in `Silence`, which are only attended to
    weights: Tensor  # [frames + groups]: how many frames each stands for


@dataclass
class Silence:
    groups: Tensor  # [positions]: the group of each frame
    means: Tensor  # [layers + 1, groups, width]: of each layer's normalised input, and the output

    pause_frames = 8  # so much of it is computed with each clip

    @classmethod
    def after(cls, whisper: Any, mel: Tensor, spoken_frames: int) -> Self:
        """From some speech that is padded to 30 s. Without speech, silence comes out otherwise."""
        encoder, by_layer = whisper.encoder, []
        states = (_frames(encoder, mel) + encoder.embed_positions.weight)[None]
        for layer in encoder.layers:
            by_layer.append(layer.self_attn_layer_norm(states))
            states = layer(states, None)
        frames = torch.cat([*by_layer, encoder.layer_norm(states)])[:, spoken_frames:].float().cpu()
        groups = _grouped(frames)
        means = F.normalize(F.one_hot(groups).T.float(), p=1) @ frames
        return cls(F.pad(groups, (spoken_frames, 0), value=NO_GROUP), means)

    def pad(self, frames: Tensor, positions: Tensor) -> Padded:
        padding = self.groups[len(frames) :]
        groups, sizes = padding[padding != NO_GROUP].unique(return_counts=True)
        weights = F.pad(sizes, (len(frames), 0), value=1)
        return Padded(frames + positions[: len(frames)], self.means[:, groups], weights)


@dataclass
class ThinnedSilence:
    """What models that were saved without a `Silence` hear: one frame for each run of 24."""

    layers: int

    pause_frames, stride = 28, 24

    def pad(self, frames: Tensor, positions: Tensor) -> Padded:
        starts = torch.arange(len(positions), device=frames.device)[len(frames) :: self.stride]
        runs = (len(positions) - starts).clamp(max=self.stride)
        silent = frames[-1] + positions[starts + runs // 2]
        states = torch.cat([frames + positions[: len(frames)], silent])
        no_groups = states.new_empty(self.layers + 1, 0, states.shape[1])
        return Padded(states, no_groups, F.pad(runs, (len(frames), 0), value=1))


@dataclass
class EncodedClip:
    """One clip as the decoder attends to it: keys and values by layer, and each frame's weight."""

    layers: list[KeysAndValues]
    log_weights: Tensor


def encode(whisper: Any, mel: Tensor, silence: Silence | ThinnedSilence) -> EncodedClip:
    """Encode `[bands, steps]`, which ends in silence unless it fills the whole window."""
    encoder, positions = whisper.encoder, whisper.encoder.embed_positions.weight
    frames = _frames(encoder, mel)
    whole = frames if len(frames) == len(positions) else frames[:-EDGE_FRAMES]
    padded = silence.pad(whole, positions)
    states = padded.states[None]
    log_weights = padded.weights.log().to(states).view(1, 1, 1, -1)
    *silent_inputs, silent_output = padded.means[:, None].to(states)
    for layer, silent in zip(encoder.layers, silent_inputs, strict=True):
        attention, inputs = layer.self_attn, layer.self_attn_layer_norm(states)
        queries = heads(attention, attention.q_proj(inputs))
        keys, values = keys_and_values(attention, torch.cat([inputs, silent], 1))
        mixed = F.scaled_dot_product_attention(queries, keys, values, log_weights)
        states = after_attention(layer, attention, states, mixed)
    output = torch.cat([encoder.layer_norm(states), silent_output], 1)
    layers = [keys_and_values(layer.encoder_attn, output) for layer in whisper.decoder.layers]
    return EncodedClip(layers, log_weights)


def keys_and_values(attention: Any, states: Tensor) -> KeysAndValues:
    keys, values = attention.k_proj(states), attention.v_proj(states)
    return heads(attention, keys).contiguous(), heads(attention, values).contiguous()


def heads(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)


def after_attention(layer: Any, attention: Any, states: Tensor, mixed: Tensor) -> Tensor:
    """The rest of a layer, once the heads of its last attention have `mixed` their values."""
    states = states + attention.out_proj(mixed.transpose(1, 2).reshape(states.shape))
    return states + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(states))))


def _frames(encoder: Any, mel: Tensor) -> Tensor:
    return F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel.to(encoder.conv1.weight))))).T


def _grouped(frames: Tensor) -> Tensor:
    """Number the frames of `[layers, frames, width]` that are alike in all layers, from 0."""
    joined = F.normalize(frames, dim=2).transpose(0, 1).flatten(1)
    tree = ward(squareform(torch.cdist(joined, joined).numpy(), checks=False))
    return torch.from_numpy(fcluster(tree, SILENCE_GROUPS, "maxclust")).long() - 1
