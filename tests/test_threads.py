"""Clips on a thread each, and what a frozen layer keeps between clips."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from slurpfood.encoders.threads import MOST_SAMPLES_AT_ONCE, map_on_cores
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.features.cache import first_pass


@pytest.fixture(autouse=True)
def three_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(threads)


def test_clips_run_side_by_side_on_one_thread_each_and_come_back_in_order():
    all_begun = threading.Barrier(3, timeout=30)

    def work(clip):
        all_begun.wait()
        return len(clip), torch.get_num_threads(), torch.is_grad_enabled()

    assert map_on_cores(work, ["a", "abc", "ab"]) == [(1, 1, False), (3, 1, False), (2, 1, False)]


def test_long_clips_take_turns():
    workers = map_on_cores(lambda _: threading.get_ident(), [range(MOST_SAMPLES_AT_ONCE)] * 50)
    assert len(set(workers)) == 1


def test_an_error_reaches_the_caller_and_torch_keeps_its_threads():
    with pytest.raises(ValueError, match="one"):
        map_on_cores(lambda text: int(text), ["1", "one"])
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_cached_features_depend_on_neither_cores_nor_company(tiny_model):
    backbone = Wav2Vec2Backbone.from_model(tiny_model("wavlm"), True, frozen_layers="all")
    clips = [torch.randn(samples) for samples in (9000, 30_000, 4000)]
    together = first_pass(backbone, clips)
    torch.set_num_threads(1)
    assert all(map(torch.equal, together, map(backbone.front_end, clips)))


def test_a_frozen_encoder_follows_weights_that_are_loaded_after_its_first_use(tiny_model):
    used, fresh = (
        Wav2Vec2Backbone.from_model(tiny_model("wavlm"), True, frozen_layers="all") for _ in "ab"
    )
    clip = torch.randn(8000)
    before = used.front_end(clip)
    for weight in fresh.lower.embedding.convolution.parameters():
        weight.normal_()
    used.load_state_dict(fresh.state_dict())
    assert torch.equal(used.front_end(clip), fresh.front_end(clip))
    assert not torch.allclose(used.front_end(clip), before)


def test_an_encoder_that_was_made_in_inference_mode_runs_on_other_threads(tiny_model):
    model, clip = tiny_model("wavlm"), torch.randn(8000)
    with torch.inference_mode():
        backbone = Wav2Vec2Backbone.from_model(model, True, frozen_layers="all")
        torch.testing.assert_close(first_pass(backbone, [clip]), [backbone.front_end(clip)])
