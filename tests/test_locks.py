"""The lock, with `flock` and on file systems that have none."""

import errno
import fcntl
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slurpfood_prep import locks
from slurpfood_prep.errors import InputError
from slurpfood_prep.locks import Busy, locked

KILLED_ON_ANOTHER_NODE = """
import errno, fcntl, os, pathlib, socket, sys

def flock(*_):
    raise OSError(errno.ENOSYS, "no flock")

fcntl.flock, socket.gethostname = flock, lambda: "another-node"
from slurpfood_prep import locks
locks.LEASE_SECONDS = 1.0
with locks.locked(pathlib.Path(sys.argv[1]), wait=False):
    os._exit(9)
"""


@pytest.fixture(params=[0, errno.ENOLCK, errno.ENOSYS], ids=["flock", "NFS", "Lustre"])
def lock(request, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    if request.param:
        monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    return tmp_path / "run" / ".lock"


def test_a_live_holder_is_named_and_no_file_stays(lock):
    def take():
        with locked(lock, wait=False):
            pass

    with locked(lock, wait=False), pytest.raises(Busy, match=r"run/\.lock"):
        ThreadPoolExecutor().submit(take).result()
    take()
    assert list(lock.parent.iterdir()) == []


def test_jobs_that_wait_take_turns(lock):
    inside = []

    def visit(job):
        with locked(lock, wait=True):
            inside.append(job)
            time.sleep(0.02)
            return inside.pop() == job and not inside

    with ThreadPoolExecutor(4) as jobs:
        assert all(jobs.map(visit, range(12)))


def test_a_job_killed_on_another_node_does_not_keep_the_lock(lock):
    job = subprocess.run([sys.executable, "-c", KILLED_ON_ANOTHER_NODE, lock])
    assert job.returncode == 9 and "another-node" in lock.with_name(".lock.lease").read_text()
    with locked(lock, wait=False):
        assert lock.exists()


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(InputError, match="file cannot be written"),
        locked(tmp_path / "file" / "a", wait=True),
    ):
        pass
