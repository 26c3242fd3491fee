"""`slurpfood listen`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slurpfood.cli.own_code import Code, import_code
from slurpfood.runtime import cli

if TYPE_CHECKING:
    from slurpfood.inference import Recogniser


def open_model(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    sensitivity: cli.Sensitivity = None,
    code: Code = None,
) -> "Recogniser":
    from slurpfood.inference import Recogniser

    import_code(code)
    return Recogniser(model, sensitivity)


listen = cli.listen_command(open_model)
