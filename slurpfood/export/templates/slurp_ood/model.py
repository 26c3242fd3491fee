"""SpeechBrain's speech encoders, cut to a layer and frozen up to another, and pooling."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slurpfood.models.any_pooling import pool


class Encoder(nn.Module):
    """What the two kinds of encoder share. Convolutions are always frozen.

    Arguments
    ---------
    wrapper : nn.Module
        From `speechbrain.integrations.huggingface`.
    layer : int or "last"
        The layer whose output is used, from 1. Those above it are dropped.
    frozen_layers : int, "half" or "all"
        How many layers, from the bottom, do not learn.
    """

    def __init__(
        self, wrapper: Any, layer: int | str = "last", frozen_layers: int | str = 0
    ) -> None:
        super().__init__()
        self.wrapper, self.width = wrapper, wrapper.config.hidden_size
        stack = wrapper.model.encoder
        total = len(stack.layers)
        used = total if layer == "last" else int(layer)
        frozen = int({"half": used // 2, "all": used}.get(str(frozen_layers), frozen_layers))
        if not (1 <= used <= total and 0 <= frozen <= used):
            raise ValueError(f"Of {total} layers, cannot use {used} and freeze {frozen}")
        stack.layers = stack.layers[:used]
        norm_is_last = getattr(wrapper.config, "do_stable_layer_norm", True)
        if norm_is_last and used < total:
            stack.layer_norm = nn.Identity()

        self.is_frozen = frozen == used
        self.learners = [] if self.is_frozen else list(stack.layers[frozen:])
        if self.learners and norm_is_last:
            self.learners.append(stack.layer_norm)
        if not frozen:
            self.learners = self.all_but_convolutions()
        wrapper.requires_grad_(False)
        for part in self.learners:
            part.requires_grad_(True)

    def all_but_convolutions(self) -> list[nn.Module]:
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        """Keeps dropout off in the frozen parts."""
        super().train(False)
        for part in self.learners:
            part.train(mode)
        self.training = mode
        return self


class Wav2Vec2Encoder(Encoder):
    """WavLM, wav2vec2 or HuBERT."""

    def all_but_convolutions(self) -> list[nn.Module]:
        return [self.wrapper.model.feature_projection, self.wrapper.model.encoder]

    def forward(self, wavs: Tensor, wav_lens: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `[batch, time, width]`, and each clip's number of frames."""
        samples = (wav_lens * wavs.shape[1]).round().long()
        lengths = self.wrapper.model._get_feat_extract_output_lengths(samples)
        return self.wrapper(wavs, wav_lens), lengths.cpu()


class WhisperEncoder(Encoder):
    """Whisper's encoder on each clip's own length, in place of 30 s."""

    def all_but_convolutions(self) -> list[nn.Module]:
        stack = self.wrapper.model.encoder
        return [stack.layers, stack.layer_norm]

    def forward(self, wavs: Tensor, wav_lens: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `[batch, time, width]`, and each clip's number of frames."""
        samples = (wav_lens * wavs.shape[1]).round().long()
        frames = [self.encode(wavs[row, :count]) for row, count in enumerate(samples)]
        return pad_sequence(frames, batch_first=True), torch.tensor([len(f) for f in frames])

    def encode(self, clip: Tensor) -> Tensor:
        stack = self.wrapper.model.encoder
        mel = self.wrapper.log_mel_spectrogram(clip[None])
        frames = F.gelu(stack.conv2(F.gelu(stack.conv1(mel)))).mT
        steps = torch.arange(frames.shape[1], device=frames.device)
        frames = frames + stack.embed_positions(steps % stack.max_source_positions)
        for layer in stack.layers:
            frames = layer(frames, attention_mask=None)
        return stack.layer_norm(frames)[0]


class Pooling(nn.Module):
    """Runs any pooling module so that padding cannot sway it."""

    def __init__(self, pooling: nn.Module) -> None:
        super().__init__()
        self.pooling = pooling

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return pool(self.pooling, frames, lengths).float()
