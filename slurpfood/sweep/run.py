"""One run of a sweep: its command, and how far it has come."""

import shlex
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from slurpfood.config.experiment import Experiment
from slurpfood.config.launch import launch
from slurpfood.config.yaml_layers import NAMING_KEY
from slurpfood.console import plain_errors
from slurpfood.features.code_digest import SCRIPT, Module, code_digest, modules_in_yaml
from slurpfood.runs.folder import MODEL, RESULTS, SAVE
from slurpfood.runs.sweep_record import SweepRecord
from slurpfood.sweep.inputs import inputs_stamp
from slurpfood_prep.digest import digest
from slurpfood_prep.errors import InputError

CHOOSING_DOWNLOADS = {"split", "lists", "corpus"}  # beside files, folders and sources
# For a login node, which may have no GPU.
FETCH_ONLY = ["--fetch_only=true", "--device=cpu", "--precision=fp32", "--eval_precision=fp32"]
ATTEMPT = "Started as: slurpfood train "  # begins each attempt in the log
# A finished run's checkpoint serves only to add epochs, and a table's worth can fill a disk.
MOST_CHECKPOINT_BYTES_KEPT = 100e6


class PlannedRun:
    """A run whose settings have known names. `name` is its folder within the sweep's."""

    def __init__(self, root: Path, name: str, system: str, arguments: list[str]) -> None:
        self.root, self.name, self.system, self.folder = root, name, system, root / name
        self.arguments = [*arguments, f"--output_folder={self.folder.absolute()}"]
        self._planned = time.time_ns()
        self.experiment = Experiment.from_arguments(self.arguments)
        self._settings = self.experiment.settings
        self.downloads = frozenset(  # equal for runs that fetch the same
            f"{key}={value}"
            for key, value in self._settings.items()
            if key in CHOOSING_DOWNLOADS or (NAMING_KEY.fullmatch(key) and key != "output_folder")
        )

    @property
    def record(self) -> SweepRecord:
        return SweepRecord.read(self.folder) or SweepRecord(self.system, self._planned)

    @property
    def log(self) -> Path:
        return self.root / self.record.log

    @property
    def is_done(self) -> bool:
        """Whether it ended well with these settings and this code, and has what it left."""
        left = [RESULTS, *([MODEL] if self.keeps_a_model else [])]
        has_output = all((self.folder / name).exists() for name in left)
        return has_output and self.record.finished_as == self._digest()

    @property
    def is_current(self) -> bool:
        """Whether it is done, on data and weights that are untouched. If not, the recipe judges."""
        return self.is_done and self.record.inputs == inputs_stamp(self._settings, self.root)

    @property
    def keeps_a_model(self) -> bool:
        return self.experiment.recipe != "kshot"

    @property
    def last_error(self) -> str:
        """The last attempt's error message if it left one, and else the end of its log."""
        text = self.log.read_text("utf-8", "replace") if self.log.is_file() else ""
        lines = text.rpartition(ATTEMPT)[2].strip().splitlines()[1:]
        errors = [number for number, line in enumerate(lines) if line.startswith("Error: ")]
        return "\n    ".join(lines[errors[0] if errors else -1 :][:3]) or "It wrote nothing."

    def note(self, **changes: Any) -> None:
        replace(self.record, **changes).write(self.folder)

    def check(self) -> None:
        """Refuse wrong values and run options. That imports torch."""
        from slurpfood.training.run_options import check_options

        try:
            self.experiment.check()
            check_options(self.experiment.run_options)
        except InputError as error:
            raise InputError(f"Nothing was started. In {self.name}, {error}") from error

    def fetch(self) -> None:
        _launch([*self.arguments, *FETCH_ONLY])

    def train(self) -> None:
        from slurpfood.training.checkpoints import Checkpoints  # imports torch

        identity, inputs = self._digest(), inputs_stamp(self._settings, self.root)
        _launch(self.arguments)
        checkpoints = Checkpoints(self.folder / SAVE)
        has_trained = not self.experiment.run_options.get("test_only")
        if has_trained and checkpoints.bytes_held() > MOST_CHECKPOINT_BYTES_KEPT:
            checkpoints.keep_only(0)
        self.note(finished_as=identity, inputs=inputs)

    def _digest(self) -> str:
        experiment = self.experiment
        named = modules_in_yaml(experiment.text, experiment.code_folders)
        code = code_digest([Module(SCRIPT, experiment.script), *named], experiment.code_folders)
        everything = experiment.text + str(sorted(experiment.run_options.items())) + code
        return digest(everything)


def _launch(arguments: list[str]) -> None:
    print(ATTEMPT + shlex.join(arguments), flush=True)
    with plain_errors():
        launch(arguments)
