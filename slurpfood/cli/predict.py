"""`slurpfood predict`."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from slurpfood.cli.own_code import Code, import_code
from slurpfood.runtime.answer import print_answer
from slurpfood_prep.errors import InputError

Sensitivity = Annotated[
    float | None,
    typer.Option(help="From 0 to 1; usually 0.5. Higher misses less, and takes more by mistake."),
]


def predict(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    audio: Annotated[list[str], typer.Argument(help="Recordings, or folders of them.")],
    sensitivity: Sensitivity = None,
    code: Code = None,
) -> None:
    """Print the intent of each recording, as one line of JSON a file."""
    with _collector_paused():
        from slurpfood.inference import Recogniser

        import_code(code)
        recogniser = Recogniser(model, sensitivity)
    files, failed = list(_files(audio)), False
    for file, answer in zip(files, recogniser.recognise_files(files), strict=True):
        print_answer(file, answer)
        failed |= isinstance(answer, InputError)
    if failed:
        raise typer.Exit(1)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Imports make a great many lasting objects, which are slow to search for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _files(names: Sequence[str]) -> Iterator[str]:
    """Each name as it was typed, or a folder's recordings. A folder with none stands for itself."""
    from slurpfood_prep.recordings import audio_files

    for name in names:
        inside = [str(path) for path in audio_files(Path(name))] if Path(name).is_dir() else []
        yield from inside or [name]
