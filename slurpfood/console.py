"""What users see in the terminal: our progress and errors, and nothing from libraries."""

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from slurpfood_prep.errors import plain_exits

FILE_ONLY = "file_only"  # a key of `extra` that keeps a log record off the terminal

_hides_bars = ContextVar("hides_bars", default=False)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Run a command so that ordinary mistakes end in one message and no traceback.

    It also sets up the whole process, so it is for commands and scripts, and not for the library.
    """
    _quieten_libraries()
    _limit_kernel_caches()
    _shorten_spinning()
    with plain_exits():
        yield


def progress_bar(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar for work that lasts. In a log file it is redrawn only twice a minute."""
    if _hides_bars.get():
        options["disable"] = True
    if sys.stderr.isatty():
        return tqdm(items, delay=0.5, **options)
    return tqdm(items, delay=5, mininterval=30, maxinterval=60, **options)


@contextmanager
def bars_hidden(hidden: bool) -> Iterator[None]:
    earlier = _hides_bars.set(hidden)
    try:
        yield
    finally:
        _hides_bars.reset(earlier)


def _limit_kernel_caches() -> None:
    """oneDNN keeps kernels for 1,024 shapes. Packed batches seldom repeat one, and gigabytes go."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "160")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "160")


def _shorten_spinning() -> None:
    """Torch's threads spin for milliseconds as they wait, on cores that another job needs."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def _quieten_libraries() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    console = logging.StreamHandler()
    console.addFilter(lambda record: record.name.startswith(("slurpfood", "__main__")))
    console.addFilter(lambda record: not getattr(record, FILE_ONLY, False))
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[console])
