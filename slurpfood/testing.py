"""The checks that every backbone must pass. Call `check_backbone` on your own."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio import SAMPLE_RATE
from slurpfood.encoders.base import Backbone
from slurpfood.models.folder import load_model, save_model

TOLERANCE = 1e-4
PADDING_TO_IGNORE = 3  # not zero, which a backbone could get right by luck


def check_backbone(backbone: Backbone) -> None:
    """Raise an `AssertionError` that names the first rule that `backbone` breaks."""
    generator = torch.Generator().manual_seed(0)
    quiet, loud, shortest = (
        (level * torch.randn(round(seconds * SAMPLE_RATE), generator=generator)).to(backbone.device)
        for level, seconds in [(0.01, 1), (0.3, 10), (0.1, 0.025)]
    )
    silence = torch.zeros_like(quiet)
    _check_front_end(backbone, quiet)

    backbone.eval()
    with torch.no_grad():
        clips = [quiet, loud, shortest, silence]
        for clip, in_batch in zip(clips, _frames(backbone, clips), strict=True):
            assert len(in_batch) > 0, "A clip has no frames"
            assert in_batch.shape[1] == backbone.width, "Frames are not `width` wide"
            assert in_batch.isfinite().all(), "Frames are not finite"
            (alone,) = _frames(backbone, [clip])
            assert _same(in_batch, alone), "A clip's frames depend on its batch mates"
        _check_saving(backbone, quiet)
    _check_gradients(backbone, [quiet, silence])


def _check_front_end(backbone: Backbone, clip: Tensor) -> None:
    with torch.no_grad():
        expected = backbone.eval().front_end(clip)
        identity = backbone.identity()
        assert _same(backbone.train().front_end(clip), expected), "Training changes the front end"
        trained = [weight for weight in backbone.parameters() if weight.requires_grad]
        originals = [weight.clone() for weight in trained]
        for weight in trained:
            weight.add_(torch.randn_like(weight), alpha=0.1)
        assert _same(backbone.front_end(clip), expected), "The front end uses trained weights"
        assert backbone.identity() == identity, "Trained weights are part of the identity"
        for weight, original in zip(trained, originals, strict=True):
            weight.copy_(original)


def _check_saving(backbone: Backbone, clip: Tensor) -> None:
    with TemporaryDirectory() as scratch:
        save_model(Path(scratch, "model"), "check", {}, [backbone], {}, card="")
        (loaded,) = load_model(Path(scratch, "model")).backbones
        frames = _frames(loaded.to(backbone.device), [clip])[0]
    assert _same(frames, _frames(backbone, [clip])[0]), "Saving and loading changes the frames"


def _check_gradients(backbone: Backbone, clips: Sequence[Tensor]) -> None:
    if backbone.is_frozen:
        return
    torch.cat(_frames(backbone.train(), clips)).sin().sum().backward()
    gradients = [weight.grad for weight in backbone.parameters() if weight.grad is not None]
    backbone.eval().zero_grad()
    assert any(gradient.any() for gradient in gradients), "No weight gets a gradient"
    assert all(gradient.isfinite().all() for gradient in gradients), "Gradients are not finite"


def _frames(backbone: Backbone, clips: Sequence[Tensor]) -> list[Tensor]:
    with torch.no_grad():
        features = backbone.front_end_batch(clips)
    lengths = torch.tensor([len(sequence) for sequence in features])
    padding = PADDING_TO_IGNORE if features[0].is_floating_point() else 0
    frames = backbone(pad_sequence(features, batch_first=True, padding_value=padding), lengths)
    counts = backbone.output_lengths(lengths)
    assert counts.max() <= frames.shape[1], "There are fewer frames than `output_lengths` says"
    return [padded[:count] for padded, count in zip(frames, counts, strict=True)]


def _same(first: Tensor, second: Tensor) -> bool:
    if first.shape != second.shape:
        return False
    return bool((first - second).float().norm() <= TOLERANCE * second.float().norm())
