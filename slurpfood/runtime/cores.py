"""How many cores this process may use."""

import os
import sys


def usable_cores() -> int:
    """A job on a cluster, or under taskset, has only some of the machine's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
