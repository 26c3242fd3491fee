"""`slurpfood predict`."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from slurpfood.cli.own_code import Code, import_code
from slurpfood.runtime import cli


def predict(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    audio: cli.Recordings,
    sensitivity: cli.Sensitivity = None,
    code: Code = None,
) -> None:
    """Print the intent of each recording, as one line of JSON a file."""
    with _collector_paused():
        from slurpfood.inference import Recogniser

        import_code(code)
        recogniser = Recogniser(model, sensitivity)
    cli.print_answers(recogniser, audio)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Imports make a great many lasting objects, which are slow to search for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if "triton" in sys.modules:  # at exit, it would report its frozen objects as leaks
            atexit.register(gc.unfreeze)
