"""List a sweep's runs, or do those that are missing and say how each one ends."""

import logging
import shlex
from collections.abc import Iterator

from slurpfood.runs.folder import RESULTS
from slurpfood.sweep import local, slurm
from slurpfood.sweep.inputs import forget_stamps
from slurpfood.sweep.plan import Sweep
from slurpfood.sweep.run import PlannedRun
from slurpfood.sweep.space import check_sweep_space
from slurpfood_prep.errors import InputError, refuse

logger = logging.getLogger(__name__)


def listing(sweep: Sweep) -> Iterator[str]:
    """One line for each run, with its state. Nothing is written."""
    forget_stamps()
    queued = slurm.in_queue(sweep.runs)
    for run in sweep.runs:
        if run.is_current:
            yield f"done        {run.name}"
        elif run in queued or run.record.log:
            state = "queued" if run in queued else "changed" if _has_changed(run) else "unfinished"
            yield f"{state:12}{run.name}  (log: {run.log})"
        else:
            yield f"to do       {run.name}"


def finish(sweep: Sweep, on_slurm: bool, at_once: int) -> None:
    """Do the missing runs. After the last of them, raise if any has failed."""
    forget_stamps()
    undone = [run for run in sweep.runs if not run.is_current]
    queued = slurm.in_queue(undone)
    missing = [run for run in undone if run not in queued]
    if queued and not on_slurm:
        raise InputError(f"{len(queued)} runs are in Slurm's queue. Add --slurm to wait for them.")
    if on_slurm:
        slurm.executor_for(sweep)  # refuses wrong settings before anything is fetched
    local.check_each(missing, at_once)
    logger.info("%d runs, of which %d to do", len(sweep.runs), len(undone))
    unfinished = [run for run in missing if not run.is_done]
    # How many jobs Slurm will start together is unknown, but each checks again when it starts.
    together = sweep.slurm.get("array_parallelism", 1) if on_slurm else at_once
    check_sweep_space(sweep.folder, unfinished, together)
    for run in missing:
        if run.is_done:  # its inputs were touched, so it is not done until the recipe says so
            run.note(finished_as=None)

    if on_slurm:
        outcomes = slurm.run_all(sweep, missing, queued)
    else:
        outcomes = local.run_each(PlannedRun.train, missing, at_once)
    failures = []
    for count, (run, ended_well) in enumerate(outcomes, start=1):
        logger.info(
            "[%d/%d] %s %s", count, len(undone), run.name, "done" if ended_well else "FAILED"
        )
        if not ended_well:
            failures.append(f"{run.name}, see {run.log}\n    {run.last_error}")
    refuse(f"{len(failures)} of {len(sweep.runs)} runs failed", failures)
    logger.info("Next: slurpfood report %s", shlex.quote(str(sweep.folder)))


def _has_changed(run: PlannedRun) -> bool:
    return bool(run.record.finished_as) and (run.folder / RESULTS).exists()
