"""The commands of an exported model: `python FOLDER predict` and `python FOLDER listen`."""

import logging
from pathlib import Path

import typer

from slurpfood_prep.errors import plain_exits

from . import cli
from .answer import print_json
from .exported import Recogniser
from .settings import PAUSE_SECONDS, USUAL_RAW, WAKE_SECONDS, RawFormat
from .streams import open_stream

FOLDER = Path(__file__).parents[1]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.command()
def predict(audio: cli.Recordings, sensitivity: cli.Sensitivity = None) -> None:
    """Print the intent of each recording, as one line of JSON a file."""
    cli.print_answers(Recogniser(FOLDER, sensitivity), audio)


@app.command()
def listen(
    audio: cli.Stream = None,
    wake: cli.Wake = None,
    wake_seconds: cli.WakeSeconds = WAKE_SECONDS,
    sensitivity: cli.Sensitivity = None,
    pause: cli.Pause = PAUSE_SECONDS,
    device: cli.Device = None,
    rate: cli.Rate = USUAL_RAW.rate,
    channels: cli.Channels = USUAL_RAW.channels,
    encoding: cli.Encoding = USUAL_RAW.encoding,
) -> None:
    """Print each command as soon as it is heard, as one line of JSON."""
    blocks = open_stream(audio, device, RawFormat(rate, channels, encoding))
    recogniser = Recogniser(FOLDER, sensitivity)
    for heard in recogniser.listen(blocks, wake=wake, wake_seconds=wake_seconds, pause=pause):
        print_json(**heard.fields())


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    with plain_exits():
        app(prog_name=f"python {FOLDER}")
