"""One process or many: starting them, and what they tell each other."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import speechbrain as sb
import torch
from speechbrain.utils.run_opts import RunOptions
from torch import distributed

from slurpfood.encoders.kernels import has_bf16, use_true_float32
from slurpfood_prep.errors import InputError

Value = TypeVar("Value")

# Messages go over the CPUs, so that sending one never waits for a GPU.
_messages: Any = None


@contextmanager
def started(given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Join the other processes of a `torchrun`, and yield run options that suit the hardware."""
    global _messages
    options = _completed(given)
    use_true_float32()
    sb.utils.distributed.ddp_init_group(RunOptions.from_dictionary(options))
    if distributed.is_initialized():
        _messages = distributed.new_group(backend="gloo")
    if not is_main():
        logging.getLogger("slurpfood").setLevel(logging.WARNING)
    yield options
    if _messages:
        distributed.barrier(_messages)
        distributed.destroy_process_group()
        _messages = None


def place() -> tuple[int, int]:
    """This process's rank, and how many processes there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if _messages else (0, 1)


def is_main() -> bool:
    return place()[0] == 0


def gathered(value: Value) -> list[Value]:
    """Every process's `value`, in order of rank. All must call it."""
    values = [value] * place()[1]
    if _messages:
        distributed.all_gather_object(values, value, _messages)
    return values


def _completed(given: Mapping[str, Any]) -> dict[str, Any]:
    device = _device(given.get("device"))
    on_gpu = device.type == "cuda"
    options = {
        "precision": "bf16" if has_bf16(device) else "fp32",
        "distributed_backend": "nccl" if on_gpu else "gloo",
        "find_unused_parameters": True,  # layer drop leaves some without a gradient
        **given,
        "device": str(device),
    }
    precisions = ["fp32", "bf16", *(["fp16"] if on_gpu else [])]
    for key in ("precision", "eval_precision"):
        if options.get(key, "fp32") not in precisions:
            raise InputError(f"{key} is {options[key]!r}. On {device}, choose from {precisions}.")
    if options.get("max_grad_norm", 1) <= 0:
        raise InputError("max_grad_norm must be above 0. For no clipping, give .inf.")
    if options.get("data_parallel_backend"):
        raise InputError("For several GPUs, start the run with torchrun --nproc_per_node=N.")
    return options


def _device(asked: str | None) -> torch.device:
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    gpus = torch.cuda.device_count()
    try:
        device = torch.device(asked or ("cuda" if gpus else "cpu"))
    except RuntimeError as error:
        raise InputError(f"device is {asked!r}, but must be like cpu, cuda or cuda:1") from error
    if device.type != "cuda":
        return device
    index = local_rank if device.index is None else device.index
    if index >= gpus:
        raise InputError(f"There is no GPU cuda:{index}. This machine has {gpus}.")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
