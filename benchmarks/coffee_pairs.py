"""The robust setting beside the paper's method, on unseen pairs of drink and size.

    python benchmarks/coffee_pairs.py [--key=value ...]

Both use a frozen whisper-tiny, on Picovoice's coffee orders, which are fetched. Options are a
sweep's: --experiments=coffee_non_cg,coffee_cg adds the control.
"""

import sys

from slurpfood.cli.report import report
from slurpfood.console import plain_errors
from slurpfood.sweep.plan import Sweep
from slurpfood.sweep.progress import finish


def main() -> None:
    sweep = Sweep.from_arguments("coffee_pairs", sys.argv[1:])
    finish(sweep, on_slurm=False, at_once=1)
    report(sweep.folder)


if __name__ == "__main__":
    with plain_errors():
        main()
