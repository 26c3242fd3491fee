"""The commands of an exported model: `python FOLDER predict` and `python FOLDER listen`."""

import logging
from pathlib import Path

import typer

from slurpfood_prep.errors import plain_exits

from . import cli
from .exported import Recogniser

FOLDER = Path(__file__).parents[1]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.command()
def predict(audio: cli.Recordings, sensitivity: cli.Sensitivity = None) -> None:
    """Print the intent of each recording, as one line of JSON a file."""
    cli.print_answers(Recogniser(FOLDER, sensitivity), audio)


def open_model(sensitivity: cli.Sensitivity = None) -> Recogniser:
    return Recogniser(FOLDER, sensitivity)


app.command()(cli.listen_command(open_model))


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    with plain_exits():
        app(prog_name=f"python {FOLDER}")
