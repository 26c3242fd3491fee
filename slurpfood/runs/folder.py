"""An output folder belongs to one fingerprint, and to one live run at a time."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from slurpfood.runs.identity import FINGERPRINT, Fingerprint
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import UNFINISHED
from slurpfood_prep.locks import Busy, locked

RESULTS = "results.json"  # written last, so it marks a finished run
FORMAT = 1  # of the results
DEBUG_FOLDER = "debug"
MODEL, PREDICTIONS, SAVE = "model", "predictions_{}.csv", "save"
MANIFEST, DRAWS = "manifests/{}.csv", "speaker_accuracy.csv"
# What the recipes leave once they have done some work.
WORK = (RESULTS, MODEL, f"{SAVE}/*.pt", PREDICTIONS.format("*"), "grid.csv")
BOOKKEEPING = ("hyperparams.yaml", "log.txt", MANIFEST.format("*"))


def run_folder(hparams: Mapping[str, Any], run_opts: Mapping[str, Any]) -> Path:
    """Where a run writes. A trial with --debug keeps out of the true run's way."""
    folder = Path(str(hparams["output_folder"])).expanduser()
    is_trial = run_opts.get("debug") and not run_opts.get("debug_persistently")
    return folder / DEBUG_FOLDER if is_trial else folder


@contextmanager
def claim(output_folder: str | Path, fingerprint: Fingerprint) -> Iterator[Path]:
    """Hold the folder, unless it has work done with another `fingerprint` or is in use."""
    folder = Path(output_folder).expanduser()
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / ".lock", wait=False))
        except Busy as busy:
            raise InputError(f"{folder} is in use by another run: {busy}") from None
        _check_owner(folder, fingerprint)
        _remove_drafts(folder)
        fingerprint.write(folder)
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


def _check_owner(folder: Path, now: Fingerprint) -> None:
    if not (folder / FINGERPRINT).exists():
        refuse(
            f"{folder} holds files that no run of slurpfood made. Choose another --output_folder",
            _found(folder, WORK + BOOKKEEPING),
        )
    elif _found(folder, WORK):
        before = Fingerprint.read(folder)
        if now.code and not before.code:
            raise InputError(
                f"{folder} holds a run of an earlier slurpfood, which this one cannot go on with. "
                "Its results and its model can still be used. Choose another --output_folder."
            )
        refuse(
            f"{folder} holds a different run. Choose another --output_folder, or undo these",
            now.changes_since(before),
        )


def _found(folder: Path, patterns: tuple[str, ...]) -> list[str]:
    return [str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern)]


def _remove_drafts(folder: Path) -> None:
    """Delete what a killed run was in the middle of writing."""
    for draft in [*folder.glob(f"{UNFINISHED}*"), *folder.glob(f"{SAVE}/{UNFINISHED}*")]:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()
