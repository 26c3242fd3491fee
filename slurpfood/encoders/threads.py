"""Clips on a thread each. Threads that share one clip wait for each other at every product."""

from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor

import torch

from slurpfood.audio import SAMPLE_RATE

MOST_SAMPLES_AT_ONCE = 120 * SAMPLE_RATE  # bounds the memory, however many cores there are


def map_on_cores[Clip: Sized, Result](
    work: Callable[[Clip], Result], clips: Sequence[Clip]
) -> list[Result]:
    """`work` of each clip on the CPU, without gradients, and the same with any number of cores."""
    threads = torch.get_num_threads()
    longest = max(map(len, clips), default=1)
    workers = min(threads, max(MOST_SAMPLES_AT_ONCE // longest, 1))
    longest_first = sorted(range(len(clips)), key=lambda index: -len(clips[index]))
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        jobs = {index: pool.submit(torch.no_grad()(work), clips[index]) for index in longest_first}
        return [jobs[index].result() for index in range(len(clips))]
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # the workers' setting also reaches threads made later
