"""`slurpfood export-recipe`."""

from pathlib import Path
from typing import Annotated

import typer


def export_recipe(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="slurp_ood, kshot, or one experiment or YAML file.")],
    folder: Annotated[Path, typer.Argument(help="A SpeechBrain checkout, or a new folder.")],
) -> None:
    """Write a recipe for SpeechBrain, which needs no slurpfood. --key=value changes a setting."""
    from slurpfood.export import recipe as exporter

    place = exporter.export_recipe(name, folder.expanduser(), context.args)
    print(f"Wrote {place}, and its test rows and samples in {folder / 'tests'}")
