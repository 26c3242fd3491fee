"""The software and hardware behind a result."""

import platform
from importlib.metadata import version
from typing import Any

import torch
from torch import distributed

PACKAGES = ("slurpfood", "speechbrain", "torch", "transformers")


def provenance() -> dict[str, Any]:
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "hardware": {
            "cpu": torch.cpu.get_capabilities().get("cpu_name", platform.machine()),
            "threads": torch.get_num_threads(),
            "gpu": torch.cuda.get_device_name() if _has_used_a_gpu() else None,
            "processes": process_count(),
        },
    }


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def _has_used_a_gpu() -> bool:
    """One that was only probed, and left for the CPU, holds no weights."""
    return torch.cuda.is_initialized() and torch.cuda.memory_allocated() > 0
