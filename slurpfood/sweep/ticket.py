"""The note that a sweep keeps beside each run's folder, for the next sweep and the report."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, write_json

FORMAT = 1
SUFFIX = ".sweep.json"


@dataclass
class Ticket:
    system: str
    planned: int  # a time, which puts systems in the order of the sweep's file
    log: str = ""  # of the last attempt, relative to the sweep's folder
    job: str | None = None  # on Slurm
    finished_as: str | None = None  # a digest of the settings with which the run ended well

    @classmethod
    def read(cls, run_folder: Path) -> Self | None:
        path = Path(f"{run_folder}{SUFFIX}")
        if not path.is_file():
            return None
        stored, names = read_json(path), {field.name for field in fields(cls)}
        if not isinstance(stored, dict) or stored.pop("format", 0) != FORMAT or {*stored} != names:
            raise InputError(f"{path} is not in format {FORMAT}. A newer slurpfood may read it.")
        return cls(**stored)

    def write(self, run_folder: Path) -> None:
        write_json({"format": FORMAT, **asdict(self)}, Path(f"{run_folder}{SUFFIX}"))
