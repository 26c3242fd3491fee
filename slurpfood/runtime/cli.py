"""What `predict` and `listen` take and print, in slurpfood and in an exported model alike."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slurpfood_prep.errors import InputError

from .answer import print_answer

if TYPE_CHECKING:
    from .inference import BaseRecogniser

RAW = "Samples without a header, on standard input"

Recordings = Annotated[list[str], typer.Argument(help="Recordings, or folders of them.")]
Sensitivity = Annotated[
    float | None,
    typer.Option(help="From 0 to 1; usually 0.5. Higher misses less, and takes more by mistake."),
]
Stream = Annotated[
    str | None,
    typer.Argument(help="A file of any length, or - for standard input. Else the microphone."),
]
Wake = Annotated[str | None, typer.Option(help="Answer only for a few seconds after this command.")]
WakeSeconds = Annotated[float, typer.Option("--wake_seconds", help="For how many.")]
Pause = Annotated[float, typer.Option(help="The seconds of quiet that end an utterance.")]
Device = Annotated[str | None, typer.Option(help="A microphone's number, or part of its name.")]
Rate = Annotated[int, typer.Option(help="In Hz.", rich_help_panel=RAW)]
Channels = Annotated[int, typer.Option(help="How many.", rich_help_panel=RAW)]
Encoding = Annotated[str, typer.Option(help="As arecord's -f names it.", rich_help_panel=RAW)]


def print_answers(recogniser: "BaseRecogniser", names: Sequence[str]) -> None:
    """A line for each file. The command fails at the end if any could not be used."""
    files, failed = list(files_named(names)), False
    for file, answer in zip(files, recogniser.recognise_files(files), strict=True):
        print_answer(file, answer)
        failed |= isinstance(answer, InputError)
    if failed:
        raise typer.Exit(1)


def files_named(names: Sequence[str]) -> Iterator[str]:
    """Each name as it was typed, or a folder's recordings. A folder with none stands for itself."""
    from slurpfood_prep.audio_files import audio_files

    for name in names:
        inside = [str(path) for path in audio_files(Path(name))] if Path(name).is_dir() else []
        yield from inside or [name]
