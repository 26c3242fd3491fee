"""Pretrained models by hub name or folder."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_json, require_folder

logger = logging.getLogger(__name__)

SMALL_FILES = ["*.json", "*.txt", "*.model"]
# In transformers' order of preference: a repository often holds the same weights in several forms.
WEIGHT_FILES = ["model.safetensors", "pytorch_model.bin"]
UNUSED_WEIGHT = "masked_spec_embed"  # only SpecAugment reads it, and checkpoints often lack it
# An HF_HUB_ETAG_TIMEOUT that means "never" overflows the timer of the hub's HTTP client.
LONGEST_WAIT_SECONDS = 24 * 3600


def model_folder(source: str | Path, needs: str | Sequence[str] = ()) -> Path:
    """The folder that holds `source`. With its weights and `needs` cached, no network is used."""
    local = Path(source).expanduser()
    if local.exists() or local.is_absolute() or str(source).startswith("."):
        require_folder(local)
        if not (local / "config.json").is_file():
            raise InputError(f"{local} is not a pretrained model's folder: it has no config.json")
        return local
    needs = [needs] if isinstance(needs, str) else needs
    with _naming(source):
        return _cached(str(source), needs) or _download(str(source), needs)


def load_pretrained(model_class: Any, folder: Path, unused: str = UNUSED_WEIGHT) -> Any:
    """A transformers model in float32, refused if a weight other than `unused` would be random."""
    from transformers.utils.logging import set_tqdm_hook

    callers_hook = set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
    try:
        model, report = model_class.from_pretrained(
            folder, dtype="float32", output_loading_info=True, trust_remote_code=False
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{folder}: cannot be loaded: {error}") from error
    finally:
        set_tqdm_hook(callers_hook)
    missing = sorted(name for name in report["missing_keys"] if unused not in name)
    refuse(f"{folder} lacks weights", missing)
    return model


def _cached(name: str, needs: Sequence[str]) -> Path | None:
    """The cached folder, if no needed file is still to fetch. Some may be known not to exist."""
    config, *others = (
        huggingface_hub.try_to_load_from_cache(name, file) for file in ["config.json", *needs]
    )
    if isinstance(config, str) and None not in others and _has_weights(Path(config).parent):
        return Path(config).parent
    return None


def _download(name: str, needs: Sequence[str]) -> Path:
    logger.info("Fetching %s from the Hugging Face hub", name)
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=SMALL_FILES))
    for file in needs:
        if not (folder / file).exists():
            with suppress(RemoteEntryNotFoundError):  # the cache notes that there is none
                huggingface_hub.hf_hub_download(name, file)
    for weights in WEIGHT_FILES:
        huggingface_hub.snapshot_download(name, allow_patterns=weights)
        if parts := _parts(folder, weights):
            huggingface_hub.snapshot_download(name, allow_patterns=parts)
            break
    if not _has_weights(folder):
        raise FileNotFoundError("its PyTorch weights are missing")
    return folder


def _has_weights(folder: Path) -> bool:
    """Whether every file is there that transformers would load."""
    parts = next(filter(None, (_parts(folder, weights) for weights in WEIGHT_FILES)), [])
    return bool(parts) and all((folder / part).is_file() for part in parts)


def _parts(folder: Path, weights: str) -> list[str]:
    """The file `weights` if it is there, or else the shards that its index names."""
    if (folder / weights).is_file():
        return [weights]
    index = folder / f"{weights}.index.json"
    return sorted({*read_json(index)["weight_map"].values()}) if index.is_file() else []


@contextmanager
def _naming(source: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{source} is not a folder, and could not be fetched from the Hugging Face hub: {cause}"
        ) from error
