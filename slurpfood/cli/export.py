"""`slurpfood export-model` and `slurpfood export-recipe`."""

from pathlib import Path
from typing import Annotated

import typer


def export_model(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    folder: Annotated[Path, typer.Argument(help="The folder to write the recogniser to.")],
    full: Annotated[
        bool, typer.Option("--full", help="Keep an enrolled model's large encoder.")
    ] = False,
    recordings: Annotated[
        list[str] | None, typer.Option(help="A file or folder on which to compare it with MODEL.")
    ] = None,
) -> None:
    """Write a small recogniser that needs no torch, for a machine such as a Raspberry Pi."""
    from slurpfood.export import model as exporter

    folder = folder.expanduser()
    print(exporter.export_model(model.expanduser(), folder, full, recordings or []))
    print(f"\nThe recogniser is in {folder}, whose README.md says how to run it.")


def export_recipe(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="slurp_ood, kshot, or one experiment or YAML file.")],
    folder: Annotated[Path, typer.Argument(help="A SpeechBrain checkout, or a new folder.")],
) -> None:
    """Write a recipe for SpeechBrain, which needs no slurpfood. --key=value changes a setting."""
    from slurpfood.export import recipe as exporter

    place = exporter.export_recipe(name, folder.expanduser(), context.args)
    print(f"Wrote {place}, and its test rows and samples in {folder / 'tests'}")
