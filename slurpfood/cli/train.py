"""`slurpfood train`."""

from typing import Annotated

import typer

# Every --key=value goes to the experiment, which knows its own keys.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}
HELP_OPTIONS = ["-h", "--help"]


def train(
    context: typer.Context,
    experiment: Annotated[str, typer.Argument(help="A name such as oov, or a YAML file.")],
) -> None:
    """Prepare, train and score an experiment. Add --key=value to change a setting.

    With --help after its name, show the experiment's settings.
    """
    if experiment in HELP_OPTIONS:
        typer.echo(context.get_help())
        return

    from slurpfood.config.launch import launch

    launch([experiment, *context.args])
