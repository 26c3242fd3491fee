"""Finished clips, a line each, so that a stopped job goes on where it was."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from slurpfood_prep.digest import digest

FORMAT = 1


class Journal:
    """Results by key: a digest of the model, the settings, the audio and its transcript.

    A line that a kill cut short is passed over, and its clip is done again.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[str, Any] = {}
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):
                self.results |= json.loads(line)

    def add(self, key: str, result: Any) -> None:
        self.results[key] = result
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({key: result}))


def key_of(*parts: Any) -> str:
    return digest(json.dumps([FORMAT, *parts]), 32)
