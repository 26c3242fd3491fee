"""States the disk space that a run or a sweep needs, and refuses if it is not there."""

import logging
from collections.abc import Mapping
from pathlib import Path

from slurpfood.console import FILE_ONLY
from slurpfood_prep.files import nearest_existing
from slurpfood_prep.space import require_space

logger = logging.getLogger(__name__)

LEAST_BYTES_SHOWN = 1e8


def check_space(caches: Mapping[Path, float], output_folder: Path, output_bytes: float) -> None:
    """Say what the caches and the output need, and refuse if a disk has no room for its part."""
    needs = [(folder, size, "the cache") for folder, size in caches.items() if size]
    needs.append((output_folder, output_bytes, "checkpoints and models"))
    stated = [f"{size / 1e9:.3g} GB for {what} in {folder}" for folder, size, what in needs]
    quietly = {FILE_ONLY: sum(size for _, size, _ in needs) < LEAST_BYTES_SHOWN}
    logger.info("Disk space needed, at most: %s", ", and ".join(stated), extra=quietly)
    for disk in dict.fromkeys(_disk(folder) for folder, _, _ in needs):
        folders, sizes, uses = zip(*(need for need in needs if _disk(need[0]) == disk), strict=True)
        require_space(folders[-1], sum(sizes), ", ".join(uses))


def _disk(folder: Path) -> int:
    return nearest_existing(folder).stat().st_dev
