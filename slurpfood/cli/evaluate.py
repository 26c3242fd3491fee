"""`slurpfood evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from slurpfood.cli.own_code import Code, import_code


def evaluate(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    data: Annotated[
        Path, typer.Argument(help="A manifest, or a folder with a folder for each label.")
    ],
    output_folder: Annotated[
        Path, typer.Option("--output_folder", help="Becomes a run, which report reads.")
    ],
    target: Annotated[
        str | None, typer.Option(help="The manifest's label column. By default, the model's.")
    ] = None,
    noise_folder: Annotated[
        Path | None, typer.Option("--noise_folder", help="Recordings of noise to add.")
    ] = None,
    snr_db: Annotated[
        list[str] | None,
        typer.Option("--snr_db", help="How far speech is above the noise, as in 20,10,0."),
    ] = None,
    rooms_folder: Annotated[
        Path | None, typer.Option("--rooms_folder", help="Impulse responses of rooms.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(help="Its name in the report. By default, its folder's.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Pools models of one --system as its seeds.")
    ] = None,
    code: Code = None,
) -> None:
    """Score a saved model on labelled recordings, without training it."""
    from slurpfood.evaluation.labelled import read_audible
    from slurpfood.evaluation.noise import Noise

    model, data = model.expanduser(), data.expanduser()
    noise = Noise(snr_db or [], noise_folder, rooms_folder)
    rows = read_audible(data)

    from slurpfood.evaluation.model import Evaluation  # only now, so that mistakes show at once
    from slurpfood.runs.writer import score_lines

    import_code(code)
    results = Evaluation(model, data, rows, noise, target or "").write(output_folder, system, seed)
    print(*score_lines(results), sep="\n")
    typer.echo(f"Everything is in {output_folder}, which `slurpfood report` reads", err=True)
