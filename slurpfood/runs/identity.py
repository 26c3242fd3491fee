"""A run's `run.json`: all that decided its result."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, write_json

FINGERPRINT = "run.json"
FORMAT = 2
OF_ENTITIES = "the entities of {}"  # among the subsets, for a run that tags
LONGEST_VALUE_SHOWN = 80

# Format 1 kept everything among the settings, under these names.
_FORMAT_1_FIELDS = {
    "the digest of the code": "code",
    "the digest of the front end": "front_end",
    "the number of processes": "processes",
}
_FORMAT_1_SUBSET = re.compile(r"the digest of (.+)(?:\.csv and its audio| recordings)")


@dataclass(frozen=True)
class Fingerprint:
    """What is unknown is left empty, as all is for another toolkit's run."""

    settings: dict[str, Any] = field(default_factory=dict)  # an object as one line of YAML
    code: str = ""  # a digest, as are the next two
    front_end: str = ""  # with its pretrained weights
    subsets: dict[str, str] = field(default_factory=dict)  # rows and recordings, by subset
    processes: int | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FINGERPRINT
        if not path.is_file():
            return cls()
        stored = read_json(path)
        version = stored.pop("format", None) if isinstance(stored, dict) else None
        if version == 1:
            return cls._from_format_1(stored.get("fingerprint", {}))
        if version != FORMAT or stored.keys() != vars(cls()).keys():
            raise InputError(f"{path} is not in format {FORMAT}. A newer slurpfood may read it.")
        return cls(**stored)

    def write(self, folder: Path) -> None:
        write_json({"format": FORMAT, **asdict(self)}, folder / FINGERPRINT)

    def changes_since(self, earlier: Self) -> list[str]:
        """A line for each thing that differs, for the user to undo."""
        before, now = earlier._described(), self._described()
        changes = [
            f"{name} was {_shown(before.get(name))}, and is now {_shown(now.get(name))}"
            for name in before | now
            if before.get(name) != now.get(name)
        ]
        if self.code != earlier.code:
            changes.append(
                "the code has changed: the recipe, a module that the YAML names, "
                "or what they import"
            )
        return changes

    def _described(self) -> dict[str, Any]:
        return {
            **json.loads(json.dumps(self.settings)),  # as they would be read back
            **{f"the digest of {name}.csv and its audio": d for name, d in self.subsets.items()},
            "the digest of the front end and its weights": self.front_end,
            "the number of processes": self.processes,
        }

    @classmethod
    def _from_format_1(cls, flat: dict[str, Any]) -> Self:
        stored: dict[str, Any] = {"settings": {}, "subsets": {}}
        for key, value in flat.items():
            if key in _FORMAT_1_FIELDS:
                stored[_FORMAT_1_FIELDS[key]] = value
            elif subset := _FORMAT_1_SUBSET.fullmatch(key):
                stored["subsets"][subset[1]] = value
            else:
                stored["settings"][key] = value
        return cls(**stored)


def _shown(value: Any) -> str:
    return "unset" if value is None else str(value)[:LONGEST_VALUE_SHOWN]
