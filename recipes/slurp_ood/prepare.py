"""Writes one of SLURP's splits as manifests, without training. train.py does this by itself.

python prepare.py oov --data_folder data/slurp --output_folder manifests/oov
"""

import typer

from slurpfood.cli.splits import prepare
from slurpfood.console import plain_errors

if __name__ == "__main__":
    with plain_errors():
        typer.run(prepare)
