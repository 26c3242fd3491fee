"""Pretrained models by hub name or folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub

from slurpfood_prep.errors import InputError

logger = logging.getLogger(__name__)

SMALL_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference: a repository often holds the same weights in several formats.
WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


def model_folder(source: str | Path) -> Path:
    """The folder that holds `source`, downloaded if need be. A cached model needs no network."""
    if Path(source).expanduser().is_dir():
        return Path(source).expanduser()
    with _naming(source):
        return _cached(str(source)) or _download(str(source))


def _cached(name: str) -> Path | None:
    config = huggingface_hub.try_to_load_from_cache(name, "config.json")
    if isinstance(config, str) and _has_weights(Path(config).parent):
        return Path(config).parent
    return None


def _download(name: str) -> Path:
    logger.info("Fetching %s from the Hugging Face hub", name)
    # Weights come last, so a folder that has them is complete.
    folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=SMALL_FILES))
    for pattern in WEIGHT_FILES:
        huggingface_hub.snapshot_download(name, allow_patterns=pattern)
        if _has_weights(folder):
            return folder
    raise FileNotFoundError("it holds no PyTorch weights")


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in WEIGHT_FILES)


@contextmanager
def _naming(source: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"{source} is not a folder, and could not be fetched from the Hugging Face hub: {cause}"
        ) from error
