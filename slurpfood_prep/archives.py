"""Unpacking a tar archive safely, as tarfile's filters have holes before Python 3.12.11."""

import shutil
import tarfile
import zlib
from pathlib import Path, PureWindowsPath

from slurpfood_prep.errors import InputError


def unpack(archive: Path, folder: Path) -> None:
    """Write plain files and folders, and only inside `folder`. A link becomes a copy."""
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                _write(tar, member, folder)
    except (OSError, EOFError, KeyError, tarfile.TarError, zlib.error) as error:
        raise InputError(f"{archive} cannot be unpacked: {error}") from error


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    name = PureWindowsPath(member.name)  # which knows both kinds of slash
    if name.anchor or ".." in name.parts:
        raise tarfile.ExtractError(f"{member.name} is outside its folder")
    path = folder / member.name
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
    elif content := tar.extractfile(member):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
    else:
        raise tarfile.ExtractError(f"{member.name} is neither a file nor a folder")
