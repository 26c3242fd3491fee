"""Checked downloads that appear whole or not at all, however many jobs ask at once."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from slurpfood_prep.archives import unpack
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import UNFINISHED
from slurpfood_prep.locks import locked
from slurpfood_prep.space import require_space

logger = logging.getLogger(__name__)

DOWNLOADS_AT_ONCE = 8


def fetch(url: str, path: Path, checksum: str, *, quiet: bool = False) -> Path:
    """Download a file, unless it is there already.

    Parameters
    ----------
    url, path
        Where from and where to.
    checksum
        ``md5:<hex>``, ``sha256:<hex>`` or, for a file in a repository, ``git:<blob id>``.
    quiet
        Show no line and no bar, as suits one of many small files.
    """
    if not path.is_file():
        with _workspace(path) as workspace:
            if not path.is_file():
                _download(url, workspace, checksum, path, quiet=quiet).replace(path)
    return path


def fetch_many(files: Sequence[tuple[str, Path, str]]) -> None:
    """`fetch` small files side by side, each given as its URL, path and checksum."""
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        for batch in (files[:1], files[1:]):  # with no network, one failure is enough
            list(pool.map(lambda file: fetch(*file, quiet=True), batch))


def fetch_archive(url: str, folder: Path, checksum: str) -> Path:
    """Download a tar archive and unpack it as `folder`, unless that already holds something.

    If the archive holds a single folder, that one becomes `folder`. A copy of the archive that the
    user has put beside `folder` is unpacked instead of a new one, and kept.
    """
    if has_files(folder):
        return folder
    place = folder.resolve()  # it may be a link to a larger disk
    with _workspace(place) as workspace:
        if has_files(place):
            return folder
        unpacked = workspace / "unpacked"
        shutil.rmtree(unpacked, ignore_errors=True)  # what a killed job left
        archive = _archive(url, workspace, checksum, folder.with_name(url.rsplit("/", 1)[-1]))
        require_space(place, archive.stat().st_size, f"what {archive.name} holds")
        logger.info("Unpacking %s", archive.name)
        try:
            unpack(archive, unpacked)
            first, *others = unpacked.iterdir()
            if place.exists():
                place.rmdir()
            (first if first.is_dir() and not others else unpacked).rename(place)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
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
    """A folder beside `target` that one job at a time may hold. A failure leaves what arrived."""
    workspace = target.with_name(UNFINISHED + target.name)
    with locked(target.with_name(f".{target.name}.lock"), wait=True):
        workspace.mkdir(exist_ok=True)
        try:
            yield workspace
        except BaseException:
            if not has_files(workspace):
                workspace.rmdir()
            raise
        shutil.rmtree(workspace, ignore_errors=True)


def _archive(url: str, workspace: Path, checksum: str, by_hand: Path) -> Path:
    if by_hand.is_file():
        if matches(by_hand, checksum):
            return by_hand
        logger.warning("%s is not used, as it lacks the checksum %s", by_hand, checksum)
    return _download(url, workspace, checksum, by_hand, copies=2)  # packed and unpacked


def _download(
    url: str, workspace: Path, checksum: str, by_hand: Path, copies: int = 1, quiet: bool = False
) -> Path:
    from slurpfood_prep.transfer import TransferFailed, transfer  # requests is slow to import

    path = workspace / by_hand.name
    try:
        transfer(url, path, partial(matches, checksum=checksum), copies=copies, quiet=quiet)
    except TransferFailed as error:
        raise InputError(
            f"{error}\nThe same command will go on from here. Or fetch it by hand, "
            f"name it {by_hand.name} and put it in {by_hand.absolute().parent}"
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
    return path
