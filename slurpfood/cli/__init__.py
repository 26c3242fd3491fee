"""The `slurpfood` command. Each command imports what it needs when it runs, to start fast."""

from functools import partial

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
from slurpfood.cli.train import HELP_OPTIONS, PASS_THROUGH, train
from slurpfood.console import plain_errors

app = typer.Typer(
    help="Spoken intent recognition that holds up on what it was not trained on.",
    context_settings={"help_option_names": HELP_OPTIONS},
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
recognisers = partial(app.command, rich_help_panel="Make and use a recogniser")
recognisers()(enroll)
recognisers()(listen)
recognisers()(predict)
recognisers()(export_model)

experiments = partial(app.command, rich_help_panel="Run experiments")
experiments(context_settings=PASS_THROUGH, add_help_option=False, no_args_is_help=True)(train)
experiments(context_settings=PASS_THROUGH)(sweep)
experiments()(report)
experiments()(evaluate)
experiments()(score)
experiments(context_settings=PASS_THROUGH)(explain)
experiments(context_settings=PASS_THROUGH)(export_recipe)

splits = partial(app.command, rich_help_panel="Make splits")
splits()(prepare)
splits()(split)
splits()(audit)


def main() -> None:
    with plain_errors():
        app()
