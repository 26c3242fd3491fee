"""The graph path's trial step and its fallback, on the CPU, with functions in place of graphs.

Run as a script, this is train.py with those stand-ins, of which the last rank's goes wrong.
"""

import contextlib
import copy
import logging
import os
import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from slurpfood.config.launch import launch
from slurpfood.console import plain_errors
from slurpfood.encoders.packed import backbone as transformer
from slurpfood.encoders.packed import compiling, cuda_graphs
from slurpfood.encoders.packed.checked_replay import CheckedReplay
from slurpfood.encoders.packed.packing import Packing
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.paths import shipped
from slurpfood.training.run_options import completed_options
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.prepare import prepare_split


class StandIn(cuda_graphs.Replayer):
    """The replayer's own twin, buffers and autograd function, around graphs that are functions."""

    device_type = "cpu"

    def _record(self, frames, packing):
        frames, packing, kept = frames.clone(), copy.deepcopy(packing), []
        output = self.twin(frames, packing).detach()
        output_gradient = torch.empty_like(output)

        def forward():
            cuda_graphs._copy(self.twin_weights, self.weights)
            with torch.enable_grad(), cuda_graphs.computing_in(self.dtype, frames.device):
                kept.append(self.twin(frames, packing))
            output.copy_(kept[0].detach())
            self.spoil(output=output)

        def backward():
            cuda_graphs._copy(self.gradients, self._differentiate(kept.pop(), output_gradient))
            self.spoil(gradient=self.gradients[-3])

        graphs = SimpleNamespace(replay=forward), SimpleNamespace(replay=backward)
        return cuda_graphs.Recording(*graphs, frames, packing, output, output_gradient)

    def spoil(self, output=None, gradient=None):
        pass


class Unbuildable(StandIn):
    def __init__(self, stack, dtype):
        torch.rand(3)
        raise RuntimeError("no compiler\nand a long story")


class WrongOutput(StandIn):
    def spoil(self, output=None, gradient=None):
        if output is not None:
            output[0] = torch.nan


class WrongGradient(StandIn):
    def spoil(self, output=None, gradient=None):
        if gradient is not None:
            gradient *= 0.7


class OneShapeOnly(StandIn):
    def _record(self, frames, packing):
        if self.recordings:
            raise torch.OutOfMemoryError("no room for a second shape")
        return super()._record(frames, packing)


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "can_compile", lambda device_type: False)


def steps(stack, run, dtype):
    """Outputs, accumulated gradients and the random state, after batches of two shapes."""
    torch.manual_seed(0)
    stack.zero_grad()
    outputs = []
    for lengths in ([30, 7, 12], [9, 20]):
        packing = Packing.in_rows(lengths, max(lengths), torch.device("cpu"))
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            outputs.append(run(torch.randn(len(packing.clip), 16), packing).clone())
        (outputs[-1] * torch.randn_like(outputs[-1])).sum().backward()
    return outputs, [weight.grad for weight in stack.parameters()], torch.get_rng_state()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("replayer", "layer_drop", "failure"),
    [
        (StandIn, 0, None),
        (Unbuildable, 0.5, "RuntimeError: no compiler"),
        (WrongOutput, 0.5, "Disagreement: in a trial step, the output was off"),
        (WrongGradient, 0.5, "Disagreement: in a trial step, the gradient of"),
        (OneShapeOnly, 0, "OutOfMemoryError: no room for a second shape"),
    ],
)
def test_steps_are_the_plain_ones_whatever_the_replayer_does(
    tiny_model, uncompiled, replayer, layer_drop, failure, dtype
):
    model = tiny_model("wavlm", layerdrop=layer_drop)
    stack = Wav2Vec2Backbone.from_model(model, normalise=False).upper.train()
    expected, checked = steps(stack, stack, dtype), CheckedReplay(stack, dtype, replayer)
    torch.testing.assert_close(steps(stack, checked, dtype), expected)
    if failure:
        assert checked.failure.startswith(failure) and "\n" not in checked.failure
    else:
        assert checked.failure is None and len(checked.replayer.recordings) == 2


@pytest.mark.parametrize("missing", ["Python.h", "a-compiler"])
def test_without_what_compiling_needs_nothing_is_compiled(
    tiny_model, tmp_path, monkeypatch, caplog, missing, request
):
    monkeypatch.setenv("CXX", sys.executable if missing == "Python.h" else missing)
    monkeypatch.setattr(sysconfig, "get_path", lambda name: tmp_path)
    monkeypatch.delattr(torch.nn.Module, "compile")
    compiling.can_compile.cache_clear()
    request.addfinalizer(compiling.can_compile.cache_clear)
    StandIn(Wav2Vec2Backbone.from_model(tiny_model("wavlm"), False).upper, torch.float32)
    assert completed_options({"device": "cpu", "compile": True})["compile"] is False
    (line,) = caplog.messages
    assert f"Install {missing}" in line


@pytest.fixture(scope="module")
def arguments(tiny_source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    prepare_split("original", shipped("corpora/quickstart"), folder / "manifests")
    (folder / "manifests" / "split.json").unlink()
    for name, size in {"train": 24, "dev": 4, "test": 4}.items():
        table = read_manifest(folder / "manifests" / f"{name}.csv")
        table = table[table["scenario"].isin(sorted(set(table["scenario"]))[:2])]
        write_manifest(table.sample(size, random_state=0), folder / "manifests" / f"{name}.csv")
    settings = {"encoder_source": tiny_source("wavlm", layerdrop=0), "cache_folder": folder / "c"}
    settings |= {"manifests": folder / "manifests", "device": "cpu", "precision": "fp32"}
    settings |= {"number_of_epochs": 1, "batch_size": 3, "lr": 1e-3}
    return ["original", *(f"--{key}={value}" for key, value in settings.items())]


def weights(run):
    files = sorted((run / "model").rglob("*.safetensors"))
    assert files
    return [load_file(file) for file in files]


def test_a_run_says_once_why_it_is_plain_and_a_setting_makes_it_so(
    arguments, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(transformer, "Replayer", Unbuildable)
    for name, lines in {"false": 0, "true": 1}.items():
        with caplog.at_level(logging.WARNING):
            launch([*arguments, f"--cuda_graphs={name}", f"--output_folder={tmp_path / name}"])
        assert caplog.text.count("without CUDA graphs or compiling: RuntimeError") == lines
    torch.testing.assert_close(weights(tmp_path / "true"), weights(tmp_path / "false"))


def test_when_one_rank_fails_both_go_on_plainly(arguments, tmp_path):
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--local_addr=127.0.0.1"]
    meeting = ["--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0"]
    command = [sys.executable, *launcher, *meeting, __file__, tmp_path, *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stderr
    assert ran.stderr.count("without CUDA graphs") == 2
    # Of four steps, rank 0 replays up to the one in which rank 1 fails.
    for name, replays in {"Unbuildable": 1, "OneShapeOnly": 2}.items():
        assert (tmp_path / f"{name}.replays").read_text() == "." * replays
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "plain"))


if __name__ == "__main__":
    from pathlib import Path

    from slurpfood.training import processes

    class Counted(StandIn):
        def __call__(self, frames, packing):
            if self.twin.training:
                with (output / f"{name}.replays").open("a") as file:
                    file.write(".")
            return super().__call__(frames, packing)

    output, cuda_graphs.can_compile = Path(sys.argv[1]), lambda device_type: False
    runs = {"plain": None, "Unbuildable": Unbuildable, "OneShapeOnly": OneShapeOnly}
    # The three runs share one group of processes, which takes seconds to start.
    with plain_errors(), processes.started({"device": "cpu", "precision": "fp32"}) as options:
        processes.started = lambda given: contextlib.nullcontext(options)
        for name, faulty in runs.items():
            if faulty:
                transformer.Replayer = Counted if processes.is_main() else faulty
            launch([*sys.argv[2:], f"--output_folder={output / name}"])
