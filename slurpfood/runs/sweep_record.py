"""The record that a sweep keeps beside each run's folder, for the next sweep and the report."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_stored, write_json

FORMAT = 1
SUFFIX = ".sweep.json"


@dataclass
class SweepRecord:
    system: str
    planned: int  # a time, which puts systems in the order of the sweep's file
    log: str = ""  # of the last attempt, relative to the sweep's folder
    job: str | None = None  # on Slurm
    finished_as: str | None = None  # a digest of the settings and code with which it ended well
    inputs: str = ""  # the state of its data and weights then

    @classmethod
    def read(cls, run_folder: Path) -> Self | None:
        path = Path(f"{run_folder}{SUFFIX}")
        if not path.is_file():
            return None
        stored = read_stored(path, FORMAT)
        del stored["format"]
        if stored.keys() | {"inputs"} != {field.name for field in fields(cls)}:
            raise InputError(f"{path} does not hold what a sweep writes")
        return cls(**stored)

    def write(self, run_folder: Path) -> None:
        write_json({"format": FORMAT, **asdict(self)}, Path(f"{run_folder}{SUFFIX}"))
