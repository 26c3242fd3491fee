"""SpeechBrain's run options: each takes effect or is refused, and defaults suit the hardware."""

import os
from collections.abc import Mapping
from typing import Any

from speechbrain.utils.run_opts import RunOptions
from torch import distributed

from slurpfood.config import checks
from slurpfood.encoders.packed.compiling import can_compile
from slurpfood.encoders.precision import has_bf16
from slurpfood.training.devices import chosen_device
from slurpfood_prep.errors import InputError, refuse

DEFAULTS = RunOptions().as_dict()
# What takes effect in any run,
FOR_ANY_RUN = {"device", "distributed_backend", "distributed_launch", "noprogressbar"}
FOR_ANY_RUN |= {"debug", "debug_persistently"}
# in one that trains weights,
FOR_TRAINING = FOR_ANY_RUN | {
    *("precision", "max_grad_norm", "skip_nonfinite_grads"),
    *("grad_accumulation_factor", "optimizer_step_limit"),
    *("debug_batches", "debug_epochs"),
}
# and in a `ResumableBrain`.
SUPPORTED = FOR_TRAINING | {
    *("test_only", "eval_precision", "find_unused_parameters"),
    *("ckpt_interval_minutes", "ckpt_interval_steps"),
    *("profile_training", "profile_warmup", "profile_steps"),
    *(key for key in DEFAULTS if key.startswith("compile")),
}
# By how the names of options begin.
SWITCHES = {"debug_": "debug", "compile_": "compile", "profile_": "profile_training"}
ADVICE = {
    "data_parallel": "For several GPUs, start the run with torchrun --nproc_per_node=N.",
    "auto_mix_prec": "Use --precision=fp16.",
    "bfloat16_mix_prec": "Use --precision=bf16.",
    "jit": "On a GPU, the encoder's layers are compiled without it.",
    "nonfinite_patience": "A run stops once its loss is not finite.",
}


def check_options(given: Mapping[str, Any]) -> None:
    """Refuse what would have no effect, on any hardware."""
    for key, value in given.items():
        if key not in SUPPORTED and value is not False:
            raise InputError(f"--{key} is not supported. {_by_start(ADVICE, key)}".strip())
    for key in _changed(given):
        if (switch := _by_start(SWITCHES, key)) and not given.get(switch):
            raise InputError(f"--{key} has no effect without --{switch}")
    if given.get("max_grad_norm", 1) <= 0:
        raise InputError("max_grad_norm must be above 0. For no clipping, give .inf.")
    if "grad_accumulation_factor" in given:
        checks.whole_numbers(given, grad_accumulation_factor=1)


def check_grid_options(given: Mapping[str, Any], trains: bool) -> None:
    """A k-shot grid keeps no checkpoints, and only some of its classifiers train."""
    used = FOR_TRAINING if trains else FOR_ANY_RUN
    unused = [f"--{key}" for key in _changed(given) if key not in used]
    refuse("These run options would have no effect on this k-shot grid", unused)


def completed_options(given: Mapping[str, Any]) -> dict[str, Any]:
    check_options(given)
    device = chosen_device(given.get("device"))
    on_gpu = device.type == "cuda"
    options = {
        "precision": "bf16" if has_bf16(device) else "fp32",
        "distributed_backend": "nccl" if on_gpu else "gloo",
        "find_unused_parameters": True,  # layer drop leaves some without a gradient
        **given,
        "device": str(device),
    }
    precisions = ["fp32", "bf16", *(["fp16"] if on_gpu else [])]
    backends = ["gloo", "mpi", *(["nccl"] if on_gpu else [])]
    choices = {"precision": precisions, "eval_precision": precisions}
    if is_distributed():
        choices["distributed_backend"] = list(filter(distributed.is_backend_available, backends))
    elif given.get("distributed_launch"):
        raise InputError(f"--distributed_launch starts no processes. {ADVICE['data_parallel']}")
    for key, allowed in choices.items():
        if key in options and options[key] not in allowed:
            raise InputError(f"{key} is {options[key]!r}. On {device}, choose from {allowed}.")
    if given.get("compile") and not can_compile(device.type):
        options["compile"] = False
    return options


def is_distributed() -> bool:
    """Whether `torchrun` started this process, by SpeechBrain's own test."""
    return "RANK" in os.environ and "LOCAL_RANK" in os.environ


def _changed(given: Mapping[str, Any]) -> list[str]:
    return [key for key, value in given.items() if value != DEFAULTS[key]]


def _by_start(table: Mapping[str, str], key: str) -> str:
    return next((value for start, value in table.items() if key.startswith(start)), "")
