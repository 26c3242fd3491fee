"""The device that a run uses: a GPU if there is one that works."""

import logging
import os
import re

import torch

from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)


def chosen_device(asked: object) -> torch.device:
    """The device that was `asked` for or, if that is None, the best."""
    if asked == "cpu" or (asked is None and not torch.cuda.device_count()):
        return torch.device("cpu")
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", "cuda" if asked is None else str(asked))):
        raise InputError(f"device is {asked!r}, but must be like cpu, cuda or cuda:1")
    index, gpus = int(match[1] or os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if index >= gpus:
        raise InputError(f"There is no GPU cuda:{index}. This machine has {gpus}.")
    gpu = torch.device("cuda", index)
    try:
        # A GPU is counted even if its driver is too old, or this torch has no kernels for it.
        torch.cuda.set_device(gpu)
        torch.ones(1, device=gpu).add(1).item()
    except Exception as error:  # torch raises several kinds here
        if asked is not None:
            raise InputError(f"{_unusable(gpu, error)} Or give --device=cpu.") from error
        logger.warning("The CPU is used, as %s", _unusable(gpu, error))
        return torch.device("cpu")
    return gpu


def _unusable(gpu: torch.device, error: Exception) -> str:
    cause = re.split(r"\.\s|\n", str(error).strip())[0]
    remedy = (
        "Free it, or choose another with --device=cuda:N."
        if re.search("out of memory|busy", cause)
        else "Update NVIDIA's driver or, for an older GPU, install a torch built for an older CUDA "
        f"than {torch.version.cuda}: see https://pytorch.org/get-started/locally."
    )
    return f"{gpu} cannot be used ({cause}). {remedy}"
