"""Where the shipped files and the user's cache are."""

import random
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
# A wheel keeps the recipes inside the package; a checkout keeps them beside it.
ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent
HPARAMS = ROOT / "hparams"
ENCODERS = HPARAMS / "encoders"
RECIPES = ROOT / "recipes"


def shipped(relative_path: str) -> str:
    """The full path of a file that ships with slurpfood, for use in YAML."""
    return str(ROOT / relative_path)


def user_cache() -> str:
    """The default `cache_folder`."""
    return platformdirs.user_cache_dir("slurpfood")


def sample_speech(count: int) -> list[str]:
    """Some of the quickstart's synthetic sentences, to try a model on."""
    files = sorted(map(str, (ROOT / "corpora" / "quickstart").glob("*/*.opus")))
    return random.Random(0).sample(files, count)
