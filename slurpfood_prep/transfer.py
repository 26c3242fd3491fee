"""One file over HTTP, going on from what has arrived after a cut, a stall or a busy server."""

import logging
import os
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from slurpfood_prep.errors import InputError
from slurpfood_prep.space import require_space

logger = logging.getLogger(__name__)

# Zenodo refuses the name that requests gives itself. Ranges must count the file's own bytes.
HEADERS = {"User-Agent": "slurpfood", "Accept-Encoding": "identity"}
CHUNK_BYTES = 1 << 20
STALL_SECONDS = 30.0
# Seconds before each further attempt. One that gets further than any before starts them afresh.
PAUSES = (0, 1, 2, 4, 8, 15)
RETRIES_WHEN_OFFLINE = 2
LONGEST_RETRY_AFTER_SECONDS = 120
BUSY = {408, 429, 500, 502, 503, 504}
BROKEN_CONNECTION = (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError)


class TransferFailed(InputError):
    """The server, or the way to it, is at fault, so the file may be fetched by other means."""


def transfer(
    url: str, path: Path, is_whole: Callable[[Path], bool], *, copies: int, quiet: bool
) -> None:
    """Add to `path` until it `is_whole`. The disk must have room for that many `copies` of it."""
    if path.exists() and is_whole(path):
        return
    url = mirrored(url)
    if not quiet:
        logger.info("Downloading %s", url)
    # Bytes from an earlier run may be the wrong ones, so they earn one fresh start.
    for _ in range(2 if _size(path) else 1):
        if _receive_patiently(url, path, is_whole, copies, quiet):
            return
        path.unlink()
    raise TransferFailed(f"{url}: the download has the wrong checksum, so it was discarded.")


def mirrored(url: str) -> str:
    """With SLURPFOOD_MIRROR set, https://HOST/PATH is at $SLURPFOOD_MIRROR/HOST/PATH."""
    mirror = os.environ.get("SLURPFOOD_MIRROR")
    return f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url


def _receive_patiently(
    url: str, path: Path, is_whole: Callable[[Path], bool], copies: int, quiet: bool
) -> bool:
    """Go on until the server has no more to send, and return whether the file is right."""
    furthest, retries = _size(path), 0
    while True:
        try:
            knew_length = _receive(url, path, copies, quiet)
            if is_whole(path):
                return True
            if knew_length or _size(path) <= furthest:
                return False
            raise requests.ConnectionError("the server closed the connection early")
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if _size(path) > furthest:
                furthest, retries = _size(path), 0
            pause = _pause(error, retries, has_begun=furthest > 0)
            if pause is None:
                raise TransferFailed(f"{url}: the download failed: {error}") from error
            if not quiet:
                logger.info("Interrupted at %.1f MB. Trying again.", _size(path) / 1e6)
            time.sleep(pause)
            retries += 1


def _receive(url: str, path: Path, copies: int, quiet: bool) -> bool:
    """Ask for what `path` lacks. Return whether the server told where the file ends."""
    have = _size(path)
    headers = HEADERS | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True
        response.raise_for_status()
        start, length = _extent(response)
        if length:
            require_space(path.parent, copies * length - have, path.name)
        bar = tqdm(total=length, initial=start, unit="B", unit_scale=True, disable=quiet or None)
        # Written in place, so a server that ignores the range and is cut again loses nothing.
        with bar, path.open("r+b" if have else "wb") as file:
            file.seek(start)
            while chunk := response.raw.read1(CHUNK_BYTES):
                bar.update(file.write(chunk))
            if length and file.tell() < length:
                raise requests.ConnectionError("the server sent only a part")
    return length is not None


def _extent(response: requests.Response) -> tuple[int, int | None]:
    """Where in the file the response starts, and the whole file's length if it is told."""
    if part := re.fullmatch(
        r"bytes (\d+)-\d+/(?:(\d+)|\*)", response.headers.get("Content-Range", "")
    ):
        return int(part[1]), int(part[2]) if part[2] else None
    return 0, response.raw.length_remaining


def _pause(error: Exception, retries: int, has_begun: bool) -> float | None:
    """How long to wait before another attempt, or None if that would be no use."""
    if retries >= len(PAUSES):
        return None
    response = getattr(error, "response", None)
    if response is not None and response.status_code in BUSY:
        asked = response.headers.get("Retry-After", "")
        return (
            min(int(asked), LONGEST_RETRY_AFTER_SECONDS) if asked.isdecimal() else PAUSES[retries]
        )
    if isinstance(error, BROKEN_CONNECTION) and (has_begun or retries < RETRIES_WHEN_OFFLINE):
        return PAUSES[retries]
    return None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
