"""`slurpfood explain`."""

from pathlib import Path
from typing import Annotated

import typer

from slurpfood.cli.own_code import Code, import_code


def explain(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="The output folder of a finished run.")],
    control: Annotated[
        Path | None, typer.Option(help="A run on the same test set, to draw beside it.")
    ] = None,
    code: Code = None,
) -> None:
    """Score each word of a run's test clips by how much it counts towards the answer.

    Add --key=value to change a setting, such as --clips=300 for a sample, --method=occlusion,
    or --aligner_source=NAME for another language. --settings_file=FILE reads them from YAML.
    """
    from slurpfood.explain.command import explain_run
    from slurpfood.explain.settings import Settings

    settings = Settings.from_arguments(context.args)
    import_code(code)
    explain_run(run, control, settings)
