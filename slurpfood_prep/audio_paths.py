"""Where the paths in a manifest lead."""

import os
import re
import unicodedata
from pathlib import Path

from slurpfood_prep.stretches import FILE_URL, Stretch

# SpeechBrain's recipes write the first form in CSV, and the last in JSON.
DATA_ROOT = re.compile(r"(?:\$data_(?:root|folder)\b|\$?\{data_(?:root|folder)\})/*")
ROWS_TRIED = 20


def locate(cells: list[str], folder: Path, data_root: Path | str | None = None) -> list[str]:
    """Absolute paths for the cells of a manifest in `folder`.

    `$data_root` stands for the first that holds the files of: `data_root`, `folder`, and the
    folders above that. If none does it stays, so that "no such file" shows it.
    """
    below = [cell[found.end() :] for cell in cells if (found := DATA_ROOT.match(cell))]
    given = [Path(data_root).expanduser().absolute()] if data_root else []
    roots = (
        str(root)
        for root in (*given, folder, *folder.parents)
        if any(map(os.path.exists, (_file(cell, str(root)) for cell in below[:ROWS_TRIED])))
    )
    root, own = next(roots, None), str(folder)
    files = (
        _file(cell[found.end() :], root)
        if root and (found := DATA_ROOT.match(cell))
        else _file(cell, own)
        for cell in cells
    )
    return [str(Stretch(file)) for file in files]


def _file(cell: str, folder: str) -> str:
    if cell.startswith(FILE_URL):
        return cell
    path = os.path.normpath(os.path.join(folder, cell))  # noqa: PTH118 (pathlib is 5 times slower)
    if cell.isascii():
        return path
    # Copying between macOS and other systems changes how a name's accents are stored.
    spellings = [path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, spellings), path)
