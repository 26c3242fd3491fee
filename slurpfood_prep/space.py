"""Whether a disk has room for a job, asked before the job starts."""

import shutil
from pathlib import Path

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import nearest_existing


def require_space(folder: Path, needed_bytes: float, what: str) -> None:
    """Refuse unless the disk that holds `folder`, or will, has room for `what`."""
    disk = shutil.disk_usage(nearest_existing(folder))
    if disk.total and disk.free < needed_bytes:  # some network mounts report no size
        raise InputError(
            f"{folder} needs {needed_bytes / 1e9:.3g} GB for {what}, but its disk has "
            f"{disk.free / 1e9:.3g} GB free. Make room, or choose a folder on another disk."
        )
