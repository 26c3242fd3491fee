"""Checked downloads that appear whole or not at all, however many jobs ask at once."""

import hashlib
import logging
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from slurpfood_prep.errors import InputError
from slurpfood_prep.files import UNFINISHED

logger = logging.getLogger(__name__)


def fetch(url: str, path: Path, checksum: str) -> Path:
    """Download a file, unless it is there already.

    Parameters
    ----------
    url, path
        Where from and where to.
    checksum
        ``md5:<hex>``, ``sha256:<hex>`` or, for a file in a repository, ``git:<blob id>``.
    """
    if not path.is_file():
        with _workspace(path) as workspace:
            if not path.is_file():
                _download(url, workspace / path.name, checksum).replace(path)
    return path


def fetch_archive(url: str, folder: Path, checksum: str) -> Path:
    """Download a tar archive and unpack it as `folder`, unless that already holds something.

    If the archive holds a single folder, that one becomes `folder`. A copy of the archive that the
    user has put beside `folder` is unpacked instead of a new one, and kept.
    """
    if has_files(folder):
        return folder
    with _workspace(folder) as workspace:
        if has_files(folder):
            return folder
        archive = folder.with_name(url.rsplit("/", 1)[-1])
        if not (archive.is_file() and matches(archive, checksum)):
            archive = _download(url, workspace / archive.name, checksum)
        logger.info("Unpacking %s", archive.name)
        unpacked = workspace / "unpacked"
        with tarfile.open(archive) as tar:
            tar.extractall(unpacked, filter="data")
        first, *others = unpacked.iterdir()
        if folder.exists():
            folder.rmdir()
        (first if first.is_dir() and not others else unpacked).rename(folder)
    return folder


def matches(path: Path, checksum: str) -> bool:
    """Whether a file has this checksum, written as for `fetch`."""
    algorithm, expected = checksum.split(":")
    prefix = b""
    if algorithm == "git":
        algorithm, prefix = "sha1", b"blob %d\0" % path.stat().st_size
    digest = hashlib.new(algorithm, prefix, usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == expected


def has_files(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """An empty folder beside `target`, which one job at a time may hold."""
    workspace = target.with_name(UNFINISHED + target.name)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another job, which is fetching %s", target)
        lock.acquire()
    except OSError as error:
        raise InputError(f"{target} is missing and cannot be written: {error.strerror}") from error
    try:
        shutil.rmtree(workspace, ignore_errors=True)  # what a killed job left
        workspace.mkdir()
        yield workspace
    finally:
        shutil.rmtree(workspace, ignore_errors=True)
        lock.release()


def _download(url: str, path: Path, checksum: str) -> Path:
    import pooch  # slow to import, and seldom needed

    logger.info("Downloading %s", url)
    try:
        pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 20)(url, str(path), None)
    except OSError as error:
        raise InputError(f"{url}: the download failed: {error}") from error
    if not matches(path, checksum):
        raise InputError(f"{url}: the download lacks the checksum {checksum}, so it was discarded")
    return path
