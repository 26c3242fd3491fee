"""How much each span of an example's recordings counts towards the model's answer.

An example is one recording or a pair. Each method takes the recordings' samples and their spans,
and scores the spans in order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio import SAMPLE_RATE
from slurpfood.explain.integration import integrate
from slurpfood.explain.words import OCCLUDED_NOTE, Span
from slurpfood.models.intent import IntentModel
from slurpfood_prep.errors import InputError

PAPER_STEPS = 100
SECONDS_AT_ONCE = 20  # the audio in one batch, which sets the memory whatever the steps
BASELINE_LEVEL = 1e-3  # 48 dB below a clip's peak

Clips = Sequence[Tensor]
Spans = Sequence[Sequence[Span]]


class Attribution(NamedTuple):
    """The predicted class's number, each span's score, and the relative error of their total."""

    answer: int
    scores: list[float]
    completeness_error: float | None = None
    note: str = ""


def gradients(model: IntentModel, clips: Clips, spans: Spans, most_steps: int) -> Attribution:
    """Integrated Gradients of the answer's log-odds, at the front end's frames, from faint noise.

    A span's score is the sum over its frames. Occlusion scores instead if `most_steps` leave the
    integral unusable, or if the noise itself gets this answer, so that no word is needed for it.
    """
    with torch.no_grad():
        spoken = model.backbone.front_end_batch(clips)
        nothing = model.backbone.front_end_batch([faint_noise(clip) for clip in clips])
        at_ends = _log_probabilities(model, [spoken, nothing])
    answer = int(at_ends[0].argmax())
    baseline = torch.cat(nothing).float()
    direction, lengths = torch.cat(spoken) - baseline, list(map(len, spoken))

    def measure(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, slopes = [], []
        for batch in torch.from_numpy(places).to(baseline).split(_batch_size(clips)):
            # Each frame has its own place on the path, so its gradient is that frame's slope.
            place = batch[:, None].repeat(1, len(baseline)).requires_grad_()
            path = baseline + torch.einsum("ps,s...->ps...", place, direction)
            examples = [row.split(lengths) for row in path]
            score = log_odds(_log_probabilities(model, examples), answer)
            slopes += torch.autograd.grad(score.sum(), place)
            scores.append(score.detach())
        return torch.cat(scores).numpy(force=True), torch.cat(slopes).numpy(force=True)

    end, start = log_odds(at_ends, answer).tolist()
    shares, error, is_usable = integrate(measure, start, end, most_steps)
    if not is_usable or start > 0:
        return Attribution(answer, occlusion(model, clips, spans).scores, error, OCCLUDED_NOTE)
    return Attribution(answer, _sums(torch.from_numpy(shares).split(lengths), clips, spans), error)


def paper(model: IntentModel, clips: Clips, spans: Spans) -> Attribution:
    """The paper's Integrated Gradients: of the log-probability, at the waveform, from silence.

    A span's score is the mean over its samples, once all samples' scores have unit length.
    """
    from captum.attr import IntegratedGradients  # slow to import

    def forward(batch: Tensor) -> Tensor:
        hear = model.backbone.front_end
        return _log_probabilities(model, [list(map(hear, _cut(one, clips))) for one in batch])

    if not model.backbone.front_end(clips[0].clone().requires_grad_()).requires_grad:
        raise InputError("This encoder has no gradient at the waveform. Use --method=occlusion.")
    waveforms = pad_sequence(list(clips), batch_first=True)[None]
    with torch.no_grad():
        spoken, silent = forward(torch.cat([waveforms, torch.zeros_like(waveforms)]))
    answer = int(spoken.argmax())
    shares = IntegratedGradients(forward).attribute(
        waveforms, target=answer, n_steps=PAPER_STEPS, internal_batch_size=_batch_size(clips)
    )
    unit = shares[0] / shares[0].norm().clamp(min=1e-12)
    sums = _sums(_cut(unit, clips), clips, spans)
    sizes = [max((span.end - span.start) * SAMPLE_RATE, 1) for own in spans for span in own]
    change = float(spoken[answer] - silent[answer])
    error = abs(shares.sum().item() - change) / max(abs(change), 1e-9)
    return Attribution(answer, np.divide(sums, sizes).tolist(), error)


@torch.no_grad()
def occlusion(model: IntentModel, clips: Clips, spans: Spans) -> Attribution:
    """The fall in the answer's log-odds when a span is silenced. It needs no gradient."""
    whole = model.backbone.front_end_batch(clips)
    before = _log_probabilities(model, [whole])
    answer, size, scores = int(before.argmax()), _batch_size(clips), []
    for index, (clip, own) in enumerate(zip(clips, spans, strict=True)):
        for start in range(0, len(own), size):
            changed = [_silenced(clip, span) for span in own[start : start + size]]
            heard = model.backbone.front_end_batch(changed)
            examples = [[*whole[:index], frames, *whole[index + 1 :]] for frames in heard]
            after = _log_probabilities(model, examples)
            scores += (log_odds(before, answer) - log_odds(after, answer)).tolist()
    return Attribution(answer, scores)


def log_odds(scores: Tensor, answer: int) -> Tensor:
    """`log(p / (1 - p))` for each row. Unlike `log(p)`, it still moves once the model is sure.

    >>> log_odds(torch.tensor([[0.25, 0.5, 0.25]]).log(), answer=1)
    tensor([0.])
    """
    others = torch.cat([scores[:, :answer], scores[:, answer + 1 :]], dim=1)
    return scores[:, answer] - others.logsumexp(dim=1)


def faint_noise(clip: Tensor) -> Tensor:
    """The baseline. From digital silence the path is rougher, and needs more steps."""
    noise = torch.randn(len(clip), generator=torch.Generator().manual_seed(0))
    return BASELINE_LEVEL * noise.to(clip.device)


def _log_probabilities(model: IntentModel, examples: Sequence[Sequence[Tensor]]) -> Tensor:
    """`[examples, labels]`, from the front end's output for each recording of each example."""
    lengths = torch.tensor([[len(frames) for frames in example] for example in examples])
    recordings = [frames for example in examples for frames in example]
    return model(pad_sequence(recordings, batch_first=True), lengths).log_softmax(dim=1)


def _cut(padded: Tensor, recordings: Sequence[Tensor]) -> list[Tensor]:
    return [row[: len(like)] for row, like in zip(padded, recordings, strict=True)]


def _silenced(clip: Tensor, span: Span) -> Tensor:
    changed = clip.clone()
    changed[round(span.start * SAMPLE_RATE) : round(span.end * SAMPLE_RATE)] = 0
    return changed


def _batch_size(clips: Clips) -> int:
    return max(SECONDS_AT_ONCE * SAMPLE_RATE // sum(map(len, clips)), 1)


def _sums(shares: Sequence[Tensor], clips: Clips, spans: Spans) -> list[float]:
    """Add up evenly spaced shares within each span. One that a boundary cuts is divided."""
    sums = []
    for share, clip, own in zip(shares, clips, spans, strict=True):
        edges = np.linspace(0, len(clip) / SAMPLE_RATE, len(share) + 1)
        so_far = np.cumsum([0, *share.tolist()])
        sums += [float(np.diff(np.interp([s.start, s.end], edges, so_far))[0]) for s in own]
    return sums
