"""Runs as one Slurm job array, through submitit."""

import getpass
import logging
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import submitit

from slurpfood.sweep import local
from slurpfood.sweep.plan import Sweep
from slurpfood.sweep.run import PlannedRun
from slurpfood.training.stopping import EXIT_STATUS
from slurpfood_prep.errors import InputError

DEFAULTS = {"job_name": "slurpfood", "time": 24 * 60}
MOST_TIMEOUTS = 10  # a run that reaches the time limit is requeued this often
SECONDS_BETWEEN_LOOKS = 10

logger = logging.getLogger(__name__)


def run_all(
    sweep: Sweep, missing: list[PlannedRun], queued: list[PlannedRun]
) -> Iterator[tuple[PlannedRun, bool]]:
    """Submit the missing runs. Yield them and the queued ones as they end, as `run_each` does."""
    executor = executor_for(sweep)
    if missing:
        logger.info("Fetching data and models here, so that the nodes need no network")
    fetchers = {run.downloads: run for run in missing}.values()
    fetched = {
        run.downloads: (run, ok) for run, ok in local.run_each(PlannedRun.fetch, fetchers, 1)
    }
    ready = []
    for run in missing:
        fetcher, ok = fetched[run.downloads]
        if ok:
            ready.append(run)
        else:
            run.note(log=fetcher.record.log, job=None)
            yield run, False
    if ready:
        _submit(executor, ready)

    waiting = [*queued, *ready]
    if waiting:
        logger.info("Waiting for %d jobs. They go on if you press Ctrl-C.", len(waiting))
    while waiting:
        time.sleep(SECONDS_BETWEEN_LOOKS)
        ended, waiting = waiting, in_queue(waiting)
        yield from ((run, run.is_done) for run in ended if run not in waiting)


def in_queue(runs: list[PlannedRun]) -> list[PlannedRun]:
    """The runs whose job is waiting or running. Unlike sacct, squeue works on every cluster."""
    jobs = {run: job for run in runs if (job := run.record.job)}
    if not jobs or not shutil.which("squeue"):
        return []
    command = ["squeue", "--noheader", "--array", "--format=%i", f"--user={getpass.getuser()}"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(f"Slurm's queue cannot be read: {answer.stderr.strip()}")
    live = set(answer.stdout.split())
    return [run for run, job in jobs.items() if job in live]


class _Training(submitit.helpers.Checkpointable):
    """Requeued as it is when pre-empted or out of time: the run finds its own checkpoint."""

    def __call__(self, run: PlannedRun) -> None:
        # submitit requeues on the time limit's signal, but ignores the SIGTERM of a pre-emption.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(EXIT_STATUS))
        try:
            run.train()
        except SystemExit as stop:
            if stop.code == EXIT_STATUS:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)  # requeuing sends another
                _requeue_unless_cancelled(submitit.JobEnvironment().job_id)
            raise


def _requeue_unless_cancelled(job: str) -> None:
    """`scancel` sends SIGTERM too, and Slurm would bring even a cancelled job back."""
    about = subprocess.run(["scontrol", "show", "job", job], capture_output=True, text=True).stdout
    was_pre_empted = re.search(r"\bPreemptTime=\d", about)
    is_ending = re.search(r"\bJobState=(?!RUNNING)", about)
    if was_pre_empted or not is_ending:
        subprocess.run(["scontrol", "requeue", job])


def executor_for(sweep: Sweep) -> Any:
    """What submits this sweep's jobs, unless Slurm is absent or a parameter is wrong."""
    if not shutil.which("srun"):
        raise InputError("Slurm's srun is not on this machine. Leave out --slurm to run here.")
    parameters: dict[str, Any] = DEFAULTS | sweep.slurm | {"stderr_to_stdout": True}
    if not isinstance(parameters["time"], int):
        raise InputError(f"slurm: time must be whole minutes, not {parameters['time']!r}")
    # Some clusters requeue only the jobs that ask for it.
    flags = parameters.get("additional_parameters") or {}
    if not isinstance(flags, dict):
        raise InputError("slurm: additional_parameters must be written as {name: value}")
    if not {"no-requeue", "no_requeue"} & {*flags}:
        parameters["additional_parameters"] = {"requeue": True, **flags}
    executor = submitit.SlurmExecutor(sweep.folder / "slurm", max_num_timeout=MOST_TIMEOUTS)
    try:
        executor.update_parameters(**parameters)
    except ValueError as error:
        raise InputError(f"slurm: {error}") from error
    return executor


def _submit(executor: Any, runs: list[PlannedRun]) -> None:
    try:
        jobs = executor.map_array(_Training(), runs)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {error}") from error
    for run, job in zip(runs, jobs, strict=True):
        run.note(log=f"slurm/{job.paths.stdout.name}", job=job.job_id)
