"""The file that SpeechBrain's `from_hparams` looks for in a model folder."""

from pathlib import Path

HYPERPARAMS_FILE = "hyperparams.yaml"
HYPERPARAMS = """\
# For SpeechBrain's from_hparams. `slurpfood predict` and Recogniser never read this file.
pretrainer: !new:slurpfood.speechbrain_interface.RecogniserModule
modules:
    recogniser: !ref <pretrainer>
"""


def write_hyperparams(folder: Path) -> None:
    (folder / HYPERPARAMS_FILE).write_text(HYPERPARAMS, "utf-8")
