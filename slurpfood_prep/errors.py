"""The error that users can mend themselves."""

from collections.abc import Sequence

MOST_PROBLEMS_SHOWN = 50


class InputError(Exception):
    """A file or setting is wrong. Commands print the message and no traceback."""


def refuse(heading: str, problems: Sequence[str]) -> None:
    """Raise one `InputError` that lists every problem, if there are any."""
    if not problems:
        return
    lines = list(problems[:MOST_PROBLEMS_SHOWN])
    if len(problems) > len(lines):
        lines.append(f"and {len(problems) - len(lines)} more")
    raise InputError("\n  ".join([f"{heading}:", *lines]))
