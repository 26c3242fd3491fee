"""The error that users can mend themselves."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def plain_exits() -> Iterator[None]:
    """End the process with one message, and no traceback, after an ordinary mistake."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be UTF-8
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        sys.exit(f"Error: {cause or error}")
    except KeyboardInterrupt:
        sys.exit(130)
