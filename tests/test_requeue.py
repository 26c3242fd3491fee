"""What a Slurm job does on SIGTERM, with a script in place of `scontrol`."""

import os
import signal
import sys
from types import SimpleNamespace

import pytest

from slurpfood.sweep import slurm


def encoding():
    signal.raise_signal(signal.SIGTERM)


def training():
    sys.exit(143)  # as a Brain does once it has saved


def failing():
    sys.exit("Error: a wrong setting")


@pytest.mark.parametrize(
    ("work", "about", "is_requeued"),
    [
        (training, "JobState=RUNNING PreemptTime=2027-01-02T03:04:05", True),
        (encoding, "JobState=COMPLETING PreemptTime=2027-01-02T03:04:05", True),
        (training, "JobState=COMPLETING PreemptTime=None", False),  # scancel
        (failing, "JobState=RUNNING PreemptTime=None", False),
    ],
)
def test_only_a_pre_empted_job_requeues_itself(tmp_path, monkeypatch, work, about, is_requeued):
    (tmp_path / "scontrol").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\necho {about}\n')
    (tmp_path / "scontrol").chmod(0o755)
    (tmp_path / "calls").touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    job = {"SLURM_JOB_ID": "9", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "2"}
    for name, value in (job | {"SUBMITIT_EXECUTOR": "slurm"}).items():
        monkeypatch.setenv(name, value)
    earlier = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as submitit has it
    try:
        with pytest.raises(SystemExit):
            slurm._Training()(SimpleNamespace(train=work))
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert ("requeue 7_2" in (tmp_path / "calls").read_text()) == is_requeued
