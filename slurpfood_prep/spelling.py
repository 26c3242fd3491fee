"""Labels and speakers that are spelt in two ways, and would count as two."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

APOSTROPHE = re.compile(r"[\u2018\u2019\u02bc\ua78c]")
VARIATION_SELECTOR = re.compile(r"[\ufe00-\ufe0f]")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


def two_spellings(column: str, cells: Iterable[tuple[str, str]]) -> Iterator[str]:
    """A line for each spelling that only looks like a new value. A cell comes after its place.

    >>> list(two_spellings("object", [("line 2", "done"), ("line 3", "Done.")]))
    ["line 3: object 'Done.' is also spelt 'done' (line 2). Use one spelling."]
    """
    first: dict[str, tuple[str, str]] = {}
    for place, cell in cells:
        other_place, other = first.setdefault(_plain(cell), (place, cell))
        if other and other != cell:
            yield (
                f"{place}: {column} {cell!r} is also spelt {other!r} ({other_place}). "
                "Use one spelling."
            )


def _plain(cell: str) -> str:
    if not cell.isascii():
        seen = "".join(letter for letter in cell if unicodedata.category(letter) != "Cf")
        cell = unicodedata.normalize("NFC", VARIATION_SELECTOR.sub("", seen))
        cell = APOSTROPHE.sub("'", cell.translate(_FULL_WIDTH))
    return " ".join(cell.casefold().rstrip(". ").split())
