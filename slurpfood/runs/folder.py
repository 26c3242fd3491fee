"""An output folder belongs to one fingerprint, and to one live run at a time."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from slurpfood.paths import RESULTS
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import UNFINISHED, read_json, write_json
from slurpfood_prep.locks import Busy, locked

FINGERPRINT = "run.json"
DEBUG_FOLDER = "debug"
CODE = "the digest of the code"  # a key of the fingerprint
MODEL, PREDICTIONS, SAVE = "model", "predictions_{}.csv", "save"
# What the recipes leave once they have done some work.
WORK = (RESULTS, MODEL, f"{SAVE}/*.pt", PREDICTIONS.format("*"), "grid.csv")
BOOKKEEPING = ("hyperparams.yaml", "log.txt", "manifests/*.csv")
LONGEST_VALUE_SHOWN = 80


def run_folder(hparams: Mapping[str, Any], run_opts: Mapping[str, Any]) -> Path:
    """Where a run writes. A trial with --debug keeps out of the true run's way."""
    folder = Path(str(hparams["output_folder"])).expanduser()
    is_trial = run_opts.get("debug") and not run_opts.get("debug_persistently")
    return folder / DEBUG_FOLDER if is_trial else folder


@contextmanager
def claim(output_folder: str | Path, fingerprint: Mapping[str, Any]) -> Iterator[Path]:
    """Hold the folder, unless it has work done with another `fingerprint` or is in use."""
    folder = Path(output_folder).expanduser()
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / ".lock", wait=False))
        except Busy as busy:
            raise InputError(f"{folder} is in use by another run: {busy}") from None
        _check_owner(folder, json.loads(json.dumps(fingerprint)))
        _remove_drafts(folder)
        write_json({"format": 1, "fingerprint": fingerprint}, folder / FINGERPRINT)
        yield folder


@contextmanager
def logged(folder: Path) -> Iterator[None]:
    """Add what is logged, by libraries too, to the folder's log.txt."""
    log = logging.FileHandler(folder / "log.txt", encoding="utf-8")
    log.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))
    logging.root.addHandler(log)
    try:
        yield
    finally:
        logging.root.removeHandler(log)
        log.close()


def _check_owner(folder: Path, now: Mapping[str, Any]) -> None:
    if not (folder / FINGERPRINT).exists():
        refuse(
            f"{folder} holds files that no run of slurpfood made. Choose another --output_folder",
            _found(folder, WORK + BOOKKEEPING),
        )
    elif _found(folder, WORK):
        before = read_json(folder / FINGERPRINT).get("fingerprint", {})
        if CODE in now and CODE not in before:
            raise InputError(
                f"{folder} holds a run of an earlier slurpfood, which this one cannot go on with. "
                "Its results and its model can still be used. Choose another --output_folder."
            )
        refuse(
            f"{folder} holds a different run. Choose another --output_folder, or undo these",
            [
                _difference(key, before.get(key), now.get(key))
                for key in {**before, **now}
                if before.get(key) != now.get(key)
            ],
        )


def _difference(key: str, before: Any, now: Any) -> str:
    if key == CODE:
        return "the code has changed: the recipe, a module that the YAML names, or what they import"
    return f"{key} was {_shown(before)}, and is now {_shown(now)}"


def _found(folder: Path, patterns: tuple[str, ...]) -> list[str]:
    return [str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern)]


def _shown(value: Any) -> str:
    return "unset" if value is None else str(value)[:LONGEST_VALUE_SHOWN]


def _remove_drafts(folder: Path) -> None:
    """Delete what a killed run was in the middle of writing."""
    for draft in [*folder.glob(f"{UNFINISHED}*"), *folder.glob(f"{SAVE}/{UNFINISHED}*")]:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()
