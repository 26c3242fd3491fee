"""The `slurpfood` command. Each command imports what it needs when it runs, to start fast."""

import typer

from slurpfood.cli.enroll import enroll
from slurpfood.cli.evaluate import evaluate
from slurpfood.cli.explain import explain
from slurpfood.cli.export import export_model, export_recipe
from slurpfood.cli.listen import listen
from slurpfood.cli.predict import predict
from slurpfood.cli.report import report, score
from slurpfood.cli.splits import audit, prepare, split
from slurpfood.cli.sweep import sweep
from slurpfood.cli.train import PASS_THROUGH, train
from slurpfood.console import plain_errors

app = typer.Typer(
    help="Spoken intent recognition that holds up on what it was not trained on.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command(context_settings=PASS_THROUGH)(train)
app.command()(prepare)
app.command()(split)
app.command()(audit)
app.command(context_settings=PASS_THROUGH)(sweep)
app.command()(report)
app.command()(evaluate)
app.command()(score)
app.command(context_settings=PASS_THROUGH)(explain)
app.command()(enroll)
app.command()(predict)
app.command()(listen)
app.command()(export_model)
app.command(context_settings=PASS_THROUGH)(export_recipe)


def main() -> None:
    with plain_errors():
        app()
