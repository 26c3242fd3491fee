import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from slurpfood.models.any_pooling import pool
from slurpfood.models.heads import Heads
from slurpfood.models.labels import Labels
from slurpfood.models.losses import top_k_loss, weighted
from slurpfood.models.pooling import AttentivePooling, MeanPooling, SegmentedPooling, normalised


def by_loop(frames, method, size, normalise):
    if normalise:
        frames = torch.nn.functional.layer_norm(frames, frames.shape)
    if method == "mean":
        return frames.mean(0)
    means, start = [frames[:size].mean(0)], 0
    while start + size < len(frames):
        start += size // 2
        means.append(frames[start : start + size].mean(0))
    return torch.stack(means).mean(0)


@pytest.mark.parametrize("method", ["mean", "segmented"])
@given(st.lists(st.integers(1, 400), min_size=1, max_size=5), st.integers(2, 140), st.booleans())
@example([1, 2, 3, 120, 121, 179, 180, 181], 120, False)
def test_pooling_equals_a_plain_loop_whatever_the_padding_holds(method, lengths, size, normalise):
    frames = 2 + torch.randn(len(lengths), 400, 5, generator=torch.Generator().manual_seed(size))
    expected = [
        by_loop(clip[:n], method, size, normalise) for clip, n in zip(frames, lengths, strict=True)
    ]
    for clip, length in zip(frames, lengths, strict=True):
        clip[length:] = torch.nan
    pooling, counts = (
        MeanPooling() if method == "mean" else SegmentedPooling(size),
        torch.tensor(lengths),
    )
    pooled = pooling(normalised(frames, counts) if normalise else frames, counts)
    torch.testing.assert_close(pooled, torch.stack(expected), atol=1e-5, rtol=1e-4)


@given(st.integers(1, 500))
def test_segments_keep_the_last_frame(length):
    frames = torch.zeros(1, length, 1)
    frames[0, -1] = 1
    assert SegmentedPooling()(frames, torch.tensor([length])) > 0


class BlindToLengths(torch.nn.Module):
    def forward(self, frames, lengths):
        return frames.mean(1)


@pytest.mark.parametrize("pooling", [AttentivePooling(5).eval(), BlindToLengths()])
@given(st.lists(st.integers(1, 30), min_size=2, max_size=5))
def test_a_clip_is_pooled_the_same_in_any_batch(pooling, lengths):
    frames = torch.randn(len(lengths), 30, 5, generator=torch.Generator().manual_seed(0))
    frames[0, lengths[0] :] = torch.nan
    alone = pool(pooling, frames[:1, : lengths[0]], torch.tensor(lengths[:1]))
    torch.testing.assert_close(pool(pooling, frames, torch.tensor(lengths))[:1], alone)


def test_each_head_hears_only_its_own_queries():
    labels = Labels("drink+size", {"a_x": ["a", "x"], "b_y": ["b", "y"], "c_y": ["c", "y"]})
    heads, vectors = Heads(8, labels, apart=True), torch.randn(1, 8, requires_grad=True)
    _, b_y, c_y = heads(vectors)[0]
    (of_the_drink,) = torch.autograd.grad(b_y - c_y, vectors)
    assert (of_the_drink[0].abs() > 1e-6).tolist() == [True] * 4 + [False] * 4


def test_top_k_teaches_only_the_hardest_rows():
    losses = torch.tensor([1.0, 5.0, 3.0, 2.0], requires_grad=True)
    top_k_loss(-losses[:, None], torch.zeros(4, dtype=int), 2).backward()
    assert losses.grad.tolist() == [0, 0.5, 0.5, 0]


def test_top_k_of_a_smaller_batch_is_its_mean():
    assert top_k_loss(-torch.tensor([[1.0], [2.0]]), torch.zeros(2, dtype=int), 3) == 1.5


def test_weighted_rows_teach_as_weighted_losses_do():
    scores, targets = torch.randn(3, 4, requires_grad=True), torch.tensor([0, 3, 1])
    weights, nll = torch.tensor([0.5, 2.0, 0.0]), torch.nn.functional.nll_loss
    ours = nll(weighted(scores.log_softmax(1), weights), targets)
    plain = (weights * nll(scores.log_softmax(1), targets, reduction="none")).mean()
    torch.testing.assert_close(*(torch.autograd.grad(loss, scores) for loss in (ours, plain)))
