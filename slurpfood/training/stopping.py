"""When a run saves, and when it has been told to stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MINUTES_BETWEEN_SAVES = 10
EXIT_STATUS = 128 + signal.SIGTERM  # of a run that saved and stopped: what a shell gives a kill


class Alarm:
    """Says that a checkpoint is due after so many minutes or steps, and notes a SIGTERM."""

    def __init__(self, minutes: float, steps: int) -> None:
        self.seconds, self.steps = 60 * (minutes or MINUTES_BETWEEN_SAVES), steps
        self.told_to_stop = False
        self.restart()

    def restart(self) -> None:
        self.started_at = time.monotonic()

    def is_save_due(self, step: int) -> bool:
        is_late = time.monotonic() - self.started_at > self.seconds
        return is_late or (self.steps > 0 and step % self.steps == 0)

    @contextmanager
    def listening(self) -> Iterator[None]:
        earlier_handler = signal.signal(signal.SIGTERM, self._stop_soon)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, earlier_handler)

    def _stop_soon(self, *_: Any) -> None:
        self.told_to_stop = True
