"""The `--code` option of each command that opens a saved model."""

import importlib
import sys
from pathlib import Path
from typing import Annotated

import typer

Code = Annotated[
    list[Path] | None,
    typer.Option(
        exists=True, dir_okay=False, help="A .py file with your own backbone or pooling. It is run."
    ),
]


def import_code(files: list[Path] | None) -> None:
    """A model only names the user's classes, and never runs a file unasked."""
    for file in files or []:
        sys.path.insert(0, str(file.parent))
        importlib.import_module(file.stem)
