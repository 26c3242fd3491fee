"""Labels and speakers that are spelt in two ways, and would count as two."""

from collections.abc import Iterable, Iterator

from slurpfood_prep.text import spelling_key


def two_spellings(column: str, cells: Iterable[tuple[str, str]]) -> Iterator[str]:
    """A line for each spelling that only looks like a new value. A cell comes after its place.

    >>> list(two_spellings("object", [("line 2", "done"), ("line 3", "Done.")]))
    ["line 3: object 'Done.' is also spelt 'done' (line 2). Use one spelling."]
    """
    first: dict[str, tuple[str, str]] = {}
    for place, cell in cells:
        other_place, other = first.setdefault(spelling_key(cell), (place, cell))
        if other and other != cell:
            yield (
                f"{place}: {column} {cell!r} is also spelt {other!r} ({other_place}). "
                "Use one spelling."
            )
