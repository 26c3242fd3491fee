"""Spoken intent recognition. Each name here is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slurpfood.audio import load_audio
    from slurpfood.inference import Recogniser
    from slurpfood.runtime.answer import Answer, Heard
    from slurpfood_prep.errors import InputError

__all__ = ["Answer", "Heard", "InputError", "Recogniser", "load_audio"]

_MODULES = {
    "Answer": "slurpfood.runtime.answer",
    "Heard": "slurpfood.runtime.answer",
    "InputError": "slurpfood_prep.errors",
    "Recogniser": "slurpfood.inference",
    "load_audio": "slurpfood.audio",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'slurpfood' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
