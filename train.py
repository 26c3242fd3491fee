#!/usr/bin/env python3
"""Run an experiment: python train.py hparams/oov.yaml [--key=value ...]"""

import sys

from slurpfood.config.launch import launch
from slurpfood.console import plain_errors

if __name__ == "__main__":
    with plain_errors():
        launch(sys.argv[1:])
