"""`slurpfood sweep`."""

from typing import Annotated

import typer


def sweep(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A name such as table2, or a YAML file.")],
    only_list: Annotated[
        bool, typer.Option("--list", help="Show each run and its state, and start nothing.")
    ] = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit a Slurm job array.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="How many runs at once on this machine.")] = 1,
) -> None:
    """Do the runs of a sweep that are still missing. Add --key=value to change a setting.

    --experiments, --encoders, --methods and --seeds replace its lists, as in --seeds=1,2,3.
    """
    from slurpfood.sweep.plan import Sweep
    from slurpfood.sweep.progress import finish, listing

    planned = Sweep.from_arguments(file, context.args)
    if only_list:
        print(*listing(planned), sep="\n")
    else:
        finish(planned, slurm, jobs)
