"""Runs on this machine, each in a process of its own, so that a crash stops no other."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import Any

from slurpfood.runtime.cores import usable_cores
from slurpfood.sweep.run import PlannedRun

# These take seconds to import, so a server does it once and every run is forked from it.
PRELOADED = [
    "slurpfood.training.run",
    "slurpfood.encoders.wav2vec2",
    "slurpfood.encoders.whisper",
]

NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"

Action = Callable[[PlannedRun], None]


def check_each(runs: list[PlannedRun], at_once: int) -> None:
    """Raise for the first run with a wrong setting, now rather than when its turn comes."""
    with ProcessPoolExecutor(1, _context(at_once)) as checker:
        list(checker.map(PlannedRun.check, runs))


def run_each(
    action: Action, runs: Iterable[PlannedRun], at_once: int
) -> Iterator[tuple[PlannedRun, bool]]:
    """Do `action` for every run, and yield each as it ends with whether it ended well."""
    context, waiting = _context(at_once), deque(runs)
    running: dict[Any, tuple[PlannedRun, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                run = waiting.popleft()
                run.note(log=f"{run.name}.log", job=None)
                process = context.Process(target=_in_child, args=(action, run))
                process.start()
                running[process.sentinel] = run, process
            for sentinel in wait(list(running)):
                run, process = running.pop(sentinel)
                process.join()
                if process.exitcode < 0:
                    with run.log.open("a") as log:
                        print(f"\nEnded by {signal.Signals(-process.exitcode).name}", file=log)
                yield run, process.exitcode == 0
    finally:
        for _, process in running.values():
            process.kill()  # it will resume from its last checkpoint
            process.join()


def _context(at_once: int) -> Any:
    if at_once > 1:
        os.environ.setdefault("OMP_NUM_THREADS", str(max(usable_cores() // at_once, 1)))
    if sys.platform != "linux":  # elsewhere, system libraries do not survive a fork
        return multiprocessing.get_context("spawn")
    # Lets torch look for a GPU without starting CUDA, which does not survive one either.
    os.environ.setdefault(NVML_CHECK, "1")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    return context


def _in_child(action: Action, run: PlannedRun) -> None:
    with run.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.pop(NVML_CHECK, None)  # it calls a GPU available even if its driver is too old
    threading.Thread(target=_end_with_the_sweep, daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # data loaders start as in a lone run
    action(run)


def _end_with_the_sweep() -> None:
    """If the sweep is killed, stop too, rather than hold the run's folder against the next."""
    sweep = multiprocessing.parent_process()
    assert sweep
    sweep.join()
    os._exit(1)
