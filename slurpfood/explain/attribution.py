"""How much each span of an example's recordings counts towards the model's answer.

An example is one recording or a pair. Each method takes the recordings' samples and their spans,
and scores the spans in order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio import SAMPLE_RATE
from slurpfood.explain.words import Span
from slurpfood.model import IntentModel

FIRST_STEPS = 8
TOLERANCE = 0.02  # the completeness error at which no more steps are added
PAPER_STEPS = 100
SECONDS_AT_ONCE = 20  # the audio in one batch, which sets the memory whatever the steps
BASELINE_LEVEL = 1e-3  # of the faint noise that stands for "nothing was said"

Clips = Sequence[Tensor]
Spans = Sequence[Sequence[Span]]


class Attribution(NamedTuple):
    """The predicted class's number, each span's score, and the relative error of their total."""

    answer: int
    scores: list[float]
    completeness_error: float | None = None


def gradients(model: IntentModel, clips: Clips, spans: Spans, most_steps: int) -> Attribution:
    """Integrated Gradients of the answer's log-odds, at the front end's frames, from faint noise.

    A span's score is the sum over its frames. The steps triple, keeping those already taken,
    until the completeness error is within `TOLERANCE` or there would be more than `most_steps`.
    """
    with torch.no_grad():
        heard = model.backbone.front_end_batch([*clips, *map(faint_noise, clips)])
    lengths = [len(frames) for frames in heard[: len(clips)]]
    ends = pad_sequence(heard, batch_first=True).unflatten(0, (2, len(clips)))
    with torch.no_grad():
        at_ends = _scores(model, ends, lengths)
    answer = int(at_ends[0].argmax())
    change = -float(log_odds(at_ends, answer).diff())
    method = IntegratedGradients(lambda frames: log_odds(_scores(model, frames, lengths), answer))
    frames, baseline = ends.split(1)

    def midpoint_rule(steps: int, shift: float) -> Tensor:
        offset = (frames - baseline) * shift / steps
        return method.attribute(
            frames + offset,
            baseline + offset,
            n_steps=steps,
            method="riemann_middle",
            internal_batch_size=_batch_size(clips),
        )[0].detach()

    steps = min(FIRST_STEPS, most_steps)
    shares = midpoint_rule(steps, 0)
    while _error(shares, change) > TOLERANCE and 3 * steps <= most_steps:
        shares = (shares + midpoint_rule(steps, -1 / 3) + midpoint_rule(steps, 1 / 3)) / 3
        steps *= 3
    by_frame = [share[:length].sum(dim=1) for share, length in zip(shares, lengths, strict=True)]
    return Attribution(answer, _sums(by_frame, clips, spans), _error(shares, change))


def paper(model: IntentModel, clips: Clips, spans: Spans) -> Attribution:
    """The paper's Integrated Gradients: of the log-probability, at the waveform, from silence.

    A span's score is the mean over its samples, once all samples' scores have unit length.
    """

    def forward(waveforms: Tensor) -> Tensor:
        examples = [zip(example, clips, strict=True) for example in waveforms]
        samples = [padded[: len(clip)] for example in examples for padded, clip in example]
        return _log_probabilities(model, [model.backbone.front_end(s) for s in samples], len(clips))

    waveforms = pad_sequence(list(clips), batch_first=True)[None]
    with torch.no_grad():
        spoken, silent = forward(torch.cat([waveforms, torch.zeros_like(waveforms)]))
    answer = int(spoken.argmax())
    shares = (
        IntegratedGradients(forward)
        .attribute(
            waveforms, target=answer, n_steps=PAPER_STEPS, internal_batch_size=_batch_size(clips)
        )[0]
        .detach()
    )
    unit = torch.nn.functional.normalize(shares, dim=(0, 1))
    sums = _sums([row[: len(clip)] for row, clip in zip(unit, clips, strict=True)], clips, spans)
    sizes = [(span.end - span.start) * SAMPLE_RATE for own in spans for span in own]
    change = float(spoken[answer] - silent[answer])
    return Attribution(answer, np.divide(sums, sizes).tolist(), _error(shares, change))


@torch.no_grad()
def occlusion(model: IntentModel, clips: Clips, spans: Spans) -> Attribution:
    """The fall in the answer's log-odds when a span is silenced. It needs no gradient."""
    whole = model.backbone.front_end_batch(clips)
    before = _log_probabilities(model, whole, len(clips))
    answer, size, scores = int(before.argmax()), _batch_size(clips), []
    for index, (clip, own) in enumerate(zip(clips, spans, strict=True)):
        for start in range(0, len(own), size):
            changed = [_silenced(clip, span) for span in own[start : start + size]]
            features = [
                recording
                for frames in model.backbone.front_end_batch(changed)
                for recording in (*whole[:index], frames, *whole[index + 1 :])
            ]
            after = _log_probabilities(model, features, len(clips))
            scores += (log_odds(before, answer) - log_odds(after, answer)).tolist()
    return Attribution(answer, scores)


def log_odds(scores: Tensor, answer: int) -> Tensor:
    """`log(p / (1 - p))` for each row. Unlike `log(p)`, it still moves once the model is sure.

    >>> log_odds(torch.tensor([[0.25, 0.5, 0.25]]).log(), answer=1)
    tensor([0.])
    """
    others = torch.cat([scores[:, :answer], scores[:, answer + 1 :]], dim=1)
    return scores[:, answer] - others.logsumexp(dim=1)


def _scores(model: IntentModel, examples: Tensor, lengths: list[int]) -> Tensor:
    """Score `[examples, recordings, steps, width]`, where all examples have these lengths."""
    return model(examples.flatten(0, 1), torch.tensor([lengths] * len(examples)))


def _log_probabilities(model: IntentModel, features: list[Tensor], per_example: int) -> Tensor:
    lengths = torch.tensor([len(frames) for frames in features]).view(-1, per_example)
    return model(pad_sequence(features, batch_first=True), lengths).log_softmax(dim=1)


def faint_noise(clip: Tensor) -> Tensor:
    noise = torch.randn(len(clip), generator=torch.Generator().manual_seed(0))
    return BASELINE_LEVEL * noise.to(clip.device)


def _silenced(clip: Tensor, span: Span) -> Tensor:
    changed = clip.clone()
    changed[round(span.start * SAMPLE_RATE) : round(span.end * SAMPLE_RATE)] = 0
    return changed


def _batch_size(clips: Clips) -> int:
    return max(SECONDS_AT_ONCE * SAMPLE_RATE // sum(map(len, clips)), 1)


def _error(shares: Tensor, change: float) -> float:
    return abs(float(shares.sum()) - change) / max(abs(change), 1e-9)


def _sums(shares: Sequence[Tensor], clips: Clips, spans: Spans) -> list[float]:
    """Add up evenly spaced shares within each span. One that a boundary cuts is divided."""
    sums = []
    for share, clip, own in zip(shares, clips, spans, strict=True):
        edges = np.linspace(0, len(clip) / SAMPLE_RATE, len(share) + 1)
        so_far = np.cumsum([0, *share.tolist()])
        sums += [float(np.diff(np.interp([s.start, s.end], edges, so_far))[0]) for s in own]
    return sums
