"""The GPU's own path: shared rows, compiled layers and CUDA graphs."""

import copy
import subprocess
import sys

import pytest
import torch

from slurpfood.encoders.precision import use_true_float32
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.paths import ROOT

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

NO_DROPOUT = {"hidden_dropout": 0, "attention_dropout": 0, "activation_dropout": 0, "layerdrop": 0}
# The first and the last take the same graph, with different clips in its rows.
BATCHES = [[200, 184, 90, 7, 300], [500, 1, 60, 400, 333], [150, 310, 12, 201, 170]]


def frames_and_gradients(backbone, lengths, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(lengths))
    features = torch.randn(len(lengths), max(lengths), 16, generator=generator)
    device = backbone.device
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        frames = backbone(features.to(device), torch.tensor(lengths))
    (frames * torch.randn(frames.shape, generator=generator).to(device)).sum().backward()
    gradients = [weight.grad.flatten() for weight in backbone.parameters() if weight.requires_grad]
    return frames.detach().cpu(), torch.cat(gradients).cpu()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-2)])
def test_replayed_steps_match_the_cpu_as_gradients_accumulate(tiny_model, dtype, tolerance):
    use_true_float32()
    on_cpu = Wav2Vec2Backbone.from_model(tiny_model("wavlm", **NO_DROPOUT), False).train()
    on_gpu = copy.deepcopy(on_cpu).cuda()
    on_gpu.speed_up_training(dtype)
    for lengths in BATCHES:
        expected = frames_and_gradients(on_cpu, lengths)
        for ours, theirs in zip(
            frames_and_gradients(on_gpu, lengths, dtype), expected, strict=True
        ):
            assert (ours - theirs).norm() / theirs.norm() < tolerance
        assert on_gpu.speed_up_failure() is None
        with torch.no_grad():  # the graphs must follow the weights as they are trained
            for weight in [*on_cpu.upper.parameters(), *on_gpu.upper.parameters()]:
                weight *= 0.9


def test_replayed_dropout_follows_the_seed(tiny_model):
    backbone = Wav2Vec2Backbone.from_model(tiny_model("wavlm"), False).cuda().train()
    backbone.speed_up_training(torch.bfloat16)
    frames = []
    for seed in (1, 2, 1):
        torch.manual_seed(seed)
        frames.append(frames_and_gradients(backbone, BATCHES[0], torch.bfloat16)[0])
    assert backbone.speed_up_failure() is None
    assert torch.equal(frames[0], frames[2])
    assert not torch.equal(frames[0], frames[1])


def test_training_goes_on_after_a_capture_that_fails(tiny_model):
    backbone = Wav2Vec2Backbone.from_model(tiny_model("wavlm"), False).cuda().train()
    backbone.upper.register_forward_pre_hook(lambda *_: torch.cuda.synchronize())  # not in a graph
    backbone.speed_up_training(torch.bfloat16)
    for lengths in BATCHES:
        assert frames_and_gradients(backbone, lengths, torch.bfloat16)[1].isfinite().all()
    assert backbone.speed_up_failure()


def test_one_nccl_rank_trains_and_scores(tiny_source, tmp_path):
    source = tiny_source("wavlm", hidden_size=512, intermediate_size=2048)  # several DDP buckets
    settings = {"encoder": "wavlm", "encoder_source": source, "frozen_layers": 0, "loss": "topk"}
    settings |= {"number_of_epochs": 1, "output_folder": tmp_path, "cache_folder": tmp_path}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master_addr=127.0.0.1"]
    options = [f"--{key}={value}" for key, value in settings.items()]
    subprocess.run([*torchrun, ROOT / "train.py", "quickstart", *options], check=True, timeout=600)
    assert (tmp_path / "results.json").is_file()
    assert "without CUDA graphs" not in (tmp_path / "log.txt").read_text()
