"""`slurpfood listen`."""

from pathlib import Path
from typing import Annotated

import typer

from slurpfood.cli.own_code import Code, import_code
from slurpfood.cli.predict import Sensitivity

RAW = "Samples without a header, on standard input"


def listen(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    audio: Annotated[
        str | None,
        typer.Argument(help="A file of any length, or - for standard input. Else the microphone."),
    ] = None,
    wake: Annotated[
        str | None, typer.Option(help="Answer only for a few seconds after this command.")
    ] = None,
    wake_seconds: Annotated[float, typer.Option("--wake_seconds", help="For how many.")] = 5,
    sensitivity: Sensitivity = None,
    pause: Annotated[
        float | None, typer.Option(help="The seconds of quiet that end an utterance.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="A microphone's number, or part of its name.")
    ] = None,
    rate: Annotated[int, typer.Option(help="In Hz.", rich_help_panel=RAW)] = 16_000,
    channels: Annotated[int, typer.Option(help="How many.", rich_help_panel=RAW)] = 1,
    encoding: Annotated[
        str, typer.Option(help="As arecord's -f names it.", rich_help_panel=RAW)
    ] = "S16_LE",
    code: Code = None,
) -> None:
    """Print each command as soon as it is heard, as one line of JSON."""
    from slurpfood.runtime.answer import print_json
    from slurpfood.runtime.pipes import RawFormat
    from slurpfood.runtime.streams import open_stream

    blocks = open_stream(audio, device, RawFormat(rate, channels, encoding))

    from slurpfood.inference import Recogniser  # slow, so a missing microphone is reported first

    import_code(code)
    recogniser = Recogniser(model, sensitivity)
    for heard in recogniser.listen(blocks, wake=wake, wake_seconds=wake_seconds, pause=pause):
        print_json(**heard.fields())
