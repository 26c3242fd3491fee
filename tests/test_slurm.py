"""A sweep on a real one-node Slurm. Run as root, with Debian's packages:

apt-get install slurmctld slurmd slurm-client munge
SLURPFOOD_TEST_SLURM=1 pytest tests/test_slurm.py
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from slurpfood.sweep import slurm

pytestmark = pytest.mark.skipif(
    not os.environ.get("SLURPFOOD_TEST_SLURM"), reason="SLURPFOOD_TEST_SLURM is not set"
)

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=1
JobRequeue=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=1
PartitionName=normal Nodes=ALL Default=YES PriorityTier=1
PartitionName=spare Nodes=ALL PriorityTier=1 PreemptMode=CANCEL GraceTime=20
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def cluster(monkeypatch):
    with TemporaryDirectory() as name:
        folder, host = Path(name), socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        folder.chmod(0o755)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = ["munged", "--foreground", f"--socket={folder}/munge.socket", *files]
        daemons = [subprocess.Popen(munge)]
        try:
            wait_until((folder / "munge.socket").exists, 20)
            daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
            wait_until(lambda: "idle" in output_of("sinfo"), 60)
            yield
            output_of("scancel", "--me")
            wait_until(lambda: not output_of("squeue", "--noheader"), 60)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_a_job_that_the_cluster_would_drop_requeues_itself_unless_cancelled(cluster, tmp_path):
    def train():
        (tmp_path / "started").touch()
        time.sleep(600)

    def run_until(*interruption):
        wait_until((tmp_path / "started").exists, 60)
        (tmp_path / "started").unlink()
        output_of(*interruption)
        wait_until(lambda: state() in ("PENDING", ""), 60)
        return state()

    def state():
        return output_of("squeue", "--noheader", "--format=%T", "--jobs=1").strip()

    executor = slurm.executor_for(SimpleNamespace(folder=tmp_path, slurm={"partition": "spare"}))
    executor.submit(slurm._Training(), SimpleNamespace(train=train))
    assert (
        run_until("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true") == "PENDING"
    )
    output_of("scontrol", "update", "JobId=1", "StartTime=now")
    assert run_until("scancel", "1") == ""


def test_an_array_survives_a_failure_a_pre_emption_and_a_time_limit(cluster, tmp_path, tiny_source):
    (tmp_path / "mine.yaml").write_text(f"""
        experiments: [quickstart]
        encoders: {{whisper: {{encoder_source: {tiny_source("whisper")}}}}}
        methods:
            long: {{number_of_epochs: 400, patience: 0}}
            wrong: {{target: colour}}
            unfetchable: {{manifests: {tmp_path}/absent}}
        seeds: [1]
        settings: {{split: oov, frozen_layers: all, cache_folder: {tmp_path}/cache}}
        output_folder: {tmp_path}/results
    """)
    sweep = [str(Path(sys.executable).with_name("slurpfood")), "sweep", f"{tmp_path}/mine.yaml"]
    run_log = tmp_path / "results" / "quickstart" / "whisper" / "long" / "seed_1" / "log.txt"

    def epochs():
        return run_log.read_text().count("train loss") if run_log.exists() else 0

    def start_again_at_once():
        """Slurm holds a requeued job for two minutes."""
        wait_until(lambda: "PENDING" in output_of("squeue", "--format=%T", "--jobs=1_0"))
        output_of("scontrol", "update", "JobId=1_0", "StartTime=now")

    with subprocess.Popen([*sweep, "--slurm"]) as first:
        try:
            wait_until(lambda: epochs() >= 5)
        finally:
            first.kill()  # as when the connection to the login node drops
    assert output_of(*sweep, "--list").startswith("queued")

    output_of("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
    start_again_at_once()
    stopped_at = epochs()
    wait_until(lambda: epochs() >= stopped_at + 5)
    output_of("scancel", "--signal=USR2", "1_0")  # what Slurm sends before the time limit
    start_again_at_once()

    second = subprocess.run([*sweep, "--slurm"], capture_output=True, text=True, check=False)
    print(second.stderr)
    assert second.returncode == 1
    assert "2 of 3 runs failed" in second.stderr
    assert "_log.out\n    Error: " in second.stderr
    assert "absent: there is no such folder" in second.stderr
    assert output_of(*sweep, "--list").startswith("done")
    slurm_log = (tmp_path / "results" / "slurm" / "1_0_0_log.out").read_text()
    assert "DUE TO PREEMPTION" in slurm_log
    assert "Requeued job" in slurm_log
    assert run_log.read_text().count("Epoch 1:") == 1
    assert "Epoch 400:" in run_log.read_text()
