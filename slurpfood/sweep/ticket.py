"""The note that a sweep keeps beside each run's folder, for the next sweep and the report."""

from dataclasses import asdict, dataclass
from pathlib import Path

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, write_json

FORMAT = 1
SUFFIX = ".sweep.json"


@dataclass
class Ticket:
    system: str
    planned: int  # a time, which puts systems in the order of the sweep's file
    job: str | None = None  # on Slurm

    @classmethod
    def read(cls, run_folder: Path) -> "Ticket | None":
        path = Path(f"{run_folder}{SUFFIX}")
        if not path.is_file():
            return None
        match read_json(path):
            case {"format": 1, "system": system, "planned": planned, "job": job}:
                return cls(system, planned, job)
        raise InputError(f"{path} is not in format {FORMAT}. A newer slurpfood may read it.")

    def write(self, run_folder: Path) -> None:
        write_json({"format": FORMAT, **asdict(self)}, Path(f"{run_folder}{SUFFIX}"))
