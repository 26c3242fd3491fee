"""Training steps replayed as CUDA graphs, as a batch of ten is bound by kernel launches."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn

from slurpfood.encoders.packed.compiling import can_compile
from slurpfood.encoders.packed.layers import Layer
from slurpfood.encoders.packed.packing import Packing


class Recording(NamedTuple):
    """The two graphs for one shape of batch, and the tensors that they read and write."""

    forward: torch.cuda.CUDAGraph
    backward: torch.cuda.CUDAGraph
    frames: Tensor
    packing: Packing
    output: Tensor
    output_gradient: Tensor


class Replayer:
    """Stands in for a stack of layers in training. Each call needs its backward before the next.

    The graphs run a compiled twin of the stack whose matrices are already in `dtype`, so weights
    and gradients are each converted in one pass. The stack itself keeps the float32 weights that
    the optimiser and DDP see.
    """

    device_type = "cuda"

    def __init__(self, stack: nn.Module, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.twin = copy.deepcopy(stack)
        for module in self.twin.modules():
            if isinstance(module, nn.Linear):
                module.to(dtype)
            elif isinstance(module, Layer) and can_compile(self.device_type):
                module.compile(dynamic=True)
        self.weights = [weight for weight in stack.parameters() if weight.requires_grad]
        self.twin_weights = [weight for weight in self.twin.parameters() if weight.requires_grad]
        self.gradients = [torch.zeros_like(weight) for weight in self.weights]
        self.recordings: dict[tuple, Recording] = {}

    @cached_property
    def memory(self) -> Any:
        return torch.cuda.graph_pool_handle()

    @cached_property
    def stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream()

    def __call__(self, frames: Tensor, packing: Packing) -> Tensor:
        shape = (packing.blocks, packing.clips)
        if shape not in self.recordings:
            with (
                random_state_kept(frames.device),
                # Inside DDP the compiler would cut a layer into buckets, and fail at it.
                torch._dynamo.config.patch(optimize_ddp=False),
                computing_in(self.dtype, frames.device),
            ):
                self.recordings[shape] = self._record(frames, packing)
        recording = self.recordings[shape]
        recording.frames.copy_(frames)
        recording.packing.clip.copy_(packing.clip)
        recording.packing.real.copy_(packing.real)
        # DDP must see each gradient arrive. Otherwise one weight is enough to get backward called.
        watched = self.weights if distributed.is_initialized() else self.weights[:1]
        return _Replay.apply(self, recording, *watched)

    def _record(self, frames: Tensor, packing: Packing) -> Recording:
        frames = frames.clone()
        packing = dataclasses.replace(packing, clip=packing.clip.clone(), real=packing.real.clone())
        self._warm_up(frames, packing)
        forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with self._capturing(forward):
            _copy(self.twin_weights, self.weights)
            output = self.twin(frames, packing)
        output_gradient = torch.empty_like(output)
        with self._capturing(backward):
            _copy(self.gradients, self._differentiate(output, output_gradient))
        return Recording(forward, backward, frames, packing, output.detach(), output_gradient)

    @contextmanager
    def _capturing(self, graph: torch.cuda.CUDAGraph) -> Iterator[None]:
        """A capture that fails leaves its stream current, and the generator unfit for use."""
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        stream, spare = torch.cuda.current_stream(), generator.clone_state()
        try:
            # The loader's thread goes on using CUDA while this one records.
            with torch.cuda.graph(graph, self.memory, self.stream, "thread_local"):
                yield
        except Exception:
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(spare)
            raise

    def _warm_up(self, frames: Tensor, packing: Packing) -> None:
        """Compile and tune the kernels, which cannot be done while recording."""
        self.stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self.stream):
                output = self.twin(frames, packing)
                self._differentiate(output, torch.ones_like(output))
        finally:
            torch.cuda.current_stream().wait_stream(self.stream)

    def _differentiate(self, output: Tensor, gradient: Tensor) -> Sequence[Tensor]:
        with torch.autocast(self.device_type, enabled=False):
            return torch.autograd.grad(output, self.twin_weights, gradient)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, replayer: Replayer, recording: Recording, *weights: Tensor) -> Tensor:
        context.replayer, context.recording, context.watched = replayer, recording, len(weights)
        recording.forward.replay()
        return recording.output.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, gradients = context.replayer.weights, context.replayer.gradients
        for weight in weights:
            if weight.grad is not None:  # accumulating, in memory that the graph is about to write
                weight.grad = weight.grad.clone()
        context.recording.output_gradient.copy_(gradient)
        context.recording.backward.replay()
        for weight, found in list(zip(weights, gradients, strict=True))[context.watched :]:
            weight.grad = found if weight.grad is None else weight.grad + found
        return None, None, *(found.detach() for found in gradients[: context.watched])


def computing_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False)


def random_state_kept(device: torch.device) -> AbstractContextManager[None]:
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


@torch.no_grad()
def _copy(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """Copy many tensors in a few kernels, which takes lists that are each of one type."""
    groups: dict[tuple[torch.dtype, torch.dtype], tuple[list[Tensor], list[Tensor]]] = {}
    for target, source in zip(targets, sources, strict=True):
        group = groups.setdefault((target.dtype, source.dtype), ([], []))
        group[0].append(target)
        group[1].append(source.contiguous())
    for group in groups.values():
        torch._foreach_copy_(*group)
