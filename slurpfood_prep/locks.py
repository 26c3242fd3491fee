"""A lock between jobs on any file system, which a killed job does not keep."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)

# How Lustre, NFS and FUSE mounts say that they have no `flock`. 524 is the kernel's own ENOTSUPP.
NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL, 524}
# There a job holds a lease instead, and counts as dead once it has not renewed it for this long.
LEASE_SECONDS = 30.0


class Busy(InputError):
    """A live job holds the lock."""


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold the lock file `path` against other threads, processes and machines, then remove it.

    If a live job has it, wait for that job, or else raise `Busy`.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _flock(path, wait) or _lease(path, wait)
    except Timeout as error:
        raise Busy(f"{error.lock_file} is held by another job that is still going") from None
    except OSError as error:
        raise InputError(f"{path.parent} cannot be written: {error.strerror}") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file
            path.unlink()  # while it is held, so that it is nobody else's
        lock.release()


def _flock(path: Path, wait: bool) -> BaseFileLock | None:
    """The system's own lock, which it releases however its holder dies, if it has any."""
    try:
        return _acquired(FileLock(path, fallback_to_soft=False), None if wait else 0)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        return None


def _lease(path: Path, wait: bool) -> BaseFileLock:
    lease = SoftFileLease(f"{path}.lease", lease_duration=LEASE_SECONDS)
    return _acquired(lease, None if wait else 1.5 * LEASE_SECONDS)


def _acquired(lock: BaseFileLock, seconds: float | None) -> BaseFileLock:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if seconds == 0:
            raise
        logger.info("Waiting for another job, which holds %s", lock.lock_file)
        lock.acquire(timeout=-1 if seconds is None else seconds)
    return lock
