"""What `predict` and `listen` take and print, in slurpfood and in an exported model alike."""

from collections.abc import Callable, Iterator, Sequence
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from slurpfood_prep.errors import InputError

from .answer import print_answer, print_json
from .settings import PAUSE_SECONDS, USUAL_RAW, WAKE_SECONDS, RawFormat

if TYPE_CHECKING:
    from .inference import BaseRecogniser

RAW = "Samples without a header, on standard input"

Recordings = Annotated[list[str], Argument(help="Recordings, or folders of them.")]
Sensitivity = Annotated[
    float | None,
    Option(help="From 0 to 1; usually 0.5. Higher misses less, and takes more by mistake."),
]


def listen_command(open_model: Callable[..., "BaseRecogniser"]) -> Callable[..., None]:
    """`listen`, which also takes the arguments and options of `open_model`."""

    def listen(
        audio: Annotated[
            str | None,
            Argument(help="A file of any length, or - for standard input. Else the microphone."),
        ] = None,
        wake: Annotated[
            str | None, Option(help="Answer only for a few seconds after this command.")
        ] = None,
        wake_seconds: Annotated[
            float, Option("--wake_seconds", help="For how many.")
        ] = WAKE_SECONDS,
        pause: Annotated[
            float, Option(help="The seconds of quiet that end an utterance.")
        ] = PAUSE_SECONDS,
        device: Annotated[
            str | None, Option(help="A microphone's number, or part of its name.")
        ] = None,
        rate: Annotated[int, Option(help="In Hz.", rich_help_panel=RAW)] = USUAL_RAW.rate,
        channels: Annotated[
            int, Option(help="How many.", rich_help_panel=RAW)
        ] = USUAL_RAW.channels,
        encoding: Annotated[
            str, Option(help="As arecord's -f names it.", rich_help_panel=RAW)
        ] = USUAL_RAW.encoding,
        **of_model: object,
    ) -> None:
        """Print each command as soon as it is heard, as one line of JSON."""
        from .streams import open_stream

        blocks = open_stream(audio, device, RawFormat(rate, channels, encoding))
        recogniser = open_model(**of_model)  # slow, so a missing microphone is reported first
        for heard in recogniser.listen(blocks, wake=wake, wake_seconds=wake_seconds, pause=pause):
            print_json(**heard.fields())

    *both, _ = (*signature(open_model).parameters.values(), *signature(listen).parameters.values())
    listen.__signature__ = Signature(both)  # type: ignore[attr-defined]  # which typer reads
    return listen


def print_answers(recogniser: "BaseRecogniser", names: Sequence[str]) -> None:
    """A line for each file. The command fails at the end if any could not be used."""
    files, failed = list(files_named(names)), False
    for file, answer in zip(files, recogniser.recognise_files(files), strict=True):
        print_answer(file, answer)
        failed |= isinstance(answer, InputError)
    if failed:
        raise Exit(1)


def files_named(names: Sequence[str]) -> Iterator[str]:
    """Each name as it was typed, or a folder's recordings. A folder with none stands for itself."""
    from slurpfood_prep.audio_files import audio_files

    for name in names:
        inside = [str(path) for path in audio_files(Path(name))] if Path(name).is_dir() else []
        yield from inside or [name]
