"""One process or many: starting them, and what they tell each other."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from torch import distributed

from slurpfood.console import bars_hidden
from slurpfood.encoders.precision import use_true_float32
from slurpfood.training.run_options import completed_options, is_distributed
from slurpfood_prep.errors import InputError

# One process may hash, download or save for hours while the others wait. If it dies, its
# connections close and torchrun ends the rest, so no timeout is needed to notice that.
LONGEST_WAIT = timedelta(days=14)

# Messages go over the CPUs, so that sending one never waits for a GPU.
_messages: Any = None


@contextmanager
def started(given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Join the other processes of a `torchrun`, and yield run options that suit the hardware.

    It is for a recipe's script: it sets the whole process's float32 and logging.
    """
    global _messages
    options = completed_options(given)
    use_true_float32()
    if is_distributed():
        _join(options["distributed_backend"])
        _messages = distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)
    if not is_main():
        logging.getLogger("slurpfood").setLevel(logging.WARNING)
    with bars_hidden(bool(options.get("noprogressbar"))):
        yield options
    if _messages:
        distributed.barrier(_messages)
        distributed.destroy_process_group()
        _messages = None


def _join(backend: str) -> None:
    """Processes that chose different backends would wait for each other for ever."""
    store, rank, count = next(distributed.rendezvous("env://", timeout=LONGEST_WAIT))
    store.set(f"slurpfood/backend/{rank}", backend)
    if any(store.get(f"slurpfood/backend/{other}").decode() != backend for other in range(count)):
        raise InputError("Only some processes can use their GPU. Mend that, or give --device=cpu.")
    distributed.init_process_group(backend, timeout=LONGEST_WAIT)


def place() -> tuple[int, int]:
    """This process's rank, and how many processes there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if _messages else (0, 1)


def is_main() -> bool:
    return place()[0] == 0


def gathered[Value](value: Value) -> list[Value]:
    """Every process's `value`, in order of rank. All must call it."""
    values = [value] * place()[1]
    if _messages:
        distributed.all_gather_object(values, value, _messages)
    return values
