"""A GPU that is counted but cannot be used, and processes that must wait for each other."""

import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import torch
from torch import distributed

from slurpfood.console import progress_bar
from slurpfood.training import processes
from slurpfood.training.run_options import completed_options
from slurpfood_prep.errors import InputError

FAULTS = [
    ("set_device", "The NVIDIA driver on your system is too old (found version 12020)", "driver"),
    ("ones", "CUDA error: no kernel image is available for execution on the device", "older CUDA"),
    ("ones", "CUDA error: CUDA-capable device(s) is/are busy or unavailable", "--device=cuda:N"),
]


@pytest.mark.parametrize(("call", "cause", "remedy"), FAULTS)
def test_an_unusable_gpu_gives_way_to_the_cpu(monkeypatch, caplog, call, cause, remedy):
    def fail(*_, **__):
        raise RuntimeError(f"{cause}\nFor debugging, consider this and that.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.cuda if call == "set_device" else torch, call, fail)
    options = completed_options({})
    assert (options["device"], options["distributed_backend"]) == ("cpu", "gloo")
    (line,) = caplog.messages
    assert cause in line and remedy in line.partition(cause)[2] and "\n" not in line
    with pytest.raises(InputError, match=r"cuda:0 cannot be used.*--device=cpu"):
        completed_options({"device": "cuda"})


@pytest.fixture
def rank_0(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    place = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "GLOO_SOCKET_IFNAME": "lo"}
    for name, value in (place | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}).items():
        monkeypatch.setenv(name, str(value))
    return port


def test_no_group_gives_up_on_a_slow_process(rank_0):
    with processes.started({"device": "cpu"}):
        for group in (distributed.group.WORLD, processes._messages):
            assert group._get_backend(torch.device("cpu")).options._timeout > timedelta(days=1)


def test_processes_on_unlike_devices_do_not_wait_for_each_other(rank_0, monkeypatch):
    def rank_1():
        store = distributed.TCPStore("127.0.0.1", rank_0, 2, timeout=timedelta(seconds=60))
        store.set("slurpfood/backend/1", "nccl")

    monkeypatch.setenv("WORLD_SIZE", "2")
    with ThreadPoolExecutor() as other, pytest.raises(InputError, match="Only some processes"):
        other.submit(rank_1)
        processes.started({"device": "cpu"}).__enter__()


def test_noprogressbar_hides_every_bar():
    with processes.started({"device": "cpu", "noprogressbar": True}):
        assert progress_bar([]).disable
    assert not progress_bar([]).disable
