"""The `slurpfood` command. Each command imports what it needs when it runs, to start fast."""

import typer

from slurpfood.cli.report import report, score
from slurpfood.console import plain_errors

app = typer.Typer(
    help="Spoken intent recognition that holds up on what it was not trained on.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(report)
app.command()(score)


def main() -> None:
    with plain_errors():
        app()
