"""The one rule for replacing output: a file is deleted only while it is exactly as we wrote it.

A hidden ledger in the folder has the checksum of each file that we wrote. Any other file stays
where it is or, if it is in the way, moves to `kept_1/`. The folder itself is never renamed, so it
may be a link, a mount, a git repository or the current directory.
"""

import logging
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from slurpfood_prep.digest import file_digest
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import UNFINISHED, nearest_existing, read_json, require_folder, write_json
from slurpfood_prep.locks import locked

logger = logging.getLogger(__name__)

Checksums = dict[str, str]  # by path within a folder


class OwnFiles:
    """The files in `folder` that make up one `product`, such as a model or a report.

    `unrecorded` stands in for a missing ledger. It names the files of the earlier product, each
    with its checksum, or with "" if nobody can tell whether it has been edited.
    """

    def __init__(
        self, folder: Path, product: str, unrecorded: Mapping[str, str] | None = None
    ) -> None:
        self.folder, self._unrecorded = folder, dict(unrecorded or {})
        self._product, self._ledger = product, f".slurpfood-{product}.json"
        self._incoming = folder / f".incoming-{product}"
        self._draft_prefix = f"{UNFINISHED}{product}-"

    def were_written(self) -> bool:
        return (self.whole() / self._ledger).exists()

    def whole(self) -> Path:
        """Where to read: the folder, unless a kill left the newest files waiting inside it."""
        return self._incoming if self._incoming.is_dir() else self.folder

    def check_writable(self) -> None:
        """Refuse now what would make `rewritten` fail later."""
        places = {self.folder, *((self.folder / name).parent for name in self._written())}
        for place in sorted(map(Path.resolve, places)):
            nearest = nearest_existing(place)
            require_folder(nearest)
            if not os.access(nearest, os.W_OK | os.X_OK):
                raise InputError(f"{self.folder} cannot be written: {nearest} is read-only")

    @contextmanager
    def rewritten(self, editable: Collection[str] = ()) -> Iterator[Path]:
        """Yield an empty draft folder, whose files replace ours if the block succeeds.

        An edited file that is named in `editable` keeps its place, and ours is put beside it.
        """
        self.check_writable()
        self.folder.resolve().mkdir(parents=True, exist_ok=True)
        with locked(self.folder / f".lock-{self._product}", wait=True):
            self._move_in()
            for abandoned in self.folder.glob(f"{self._draft_prefix}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            draft = self._new_draft_name()
            draft.mkdir()
            try:
                yield draft
                self._commit(draft, editable)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            self._move_in()

    def _commit(self, draft: Path, editable: Collection[str]) -> None:
        """Make the draft's files the ones that count, in one rename."""
        written, ledger = self._written(), draft / self._ledger
        for name in editable:
            self._spare_if_edited(name, draft, written)
        write_json(written, ledger)  # for whichever command finishes the move
        ledger.replace(self.folder / self._ledger)
        write_json(checksums(draft), ledger)
        draft.rename(self._incoming)

    def _written(self) -> Checksums:
        with suppress(InputError):
            if isinstance(ledger := read_json(self.folder / self._ledger), dict):
                return ledger
        return dict(self._unrecorded)

    def _spare_if_edited(self, name: str, draft: Path, written: Checksums) -> None:
        path, new = self.folder / name, draft / name
        if os.path.lexists(path) and not _is_one_of(path, {*written.values(), file_digest(new)}):
            written.pop(name, None)
            beside = new.rename(new.with_stem(f"{new.stem}.new"))
            logger.info("%s may have been edited, so the new one is %s", path, beside.name)

    def _move_in(self) -> None:
        """Put the incoming files in place. They stay whole, so this can be cut off and redone."""
        if not self._incoming.is_dir():
            return
        earlier, new = self._written(), read_json(self._incoming / self._ledger)
        root = self.folder.resolve()
        # A ledger may have come with a stranger's model, and must not reach outside it.
        outdated = [
            name for name in earlier.keys() - new if root in (root / name).resolve().parents
        ]
        in_the_way = [*(str(one) for one in _parents(new) if not (root / one).is_dir()), *new]
        self._set_aside([*in_the_way, *outdated], ours={*earlier.values(), *new.values()})
        for name in outdated:
            with suppress(FileNotFoundError, NotADirectoryError):
                (root / name).unlink()
        for parent in reversed(_parents(outdated)):
            with suppress(OSError):  # it holds something else
                (root / parent).rmdir()
        for name in [*new, self._ledger]:
            self._place(name)
        # Renamed first, so that nothing takes half of it for the whole.
        shutil.rmtree(self._incoming.rename(self._new_draft_name()), ignore_errors=True)

    def _set_aside(self, names: Iterable[str], ours: Collection[str]) -> None:
        """Move whatever is under these names to a new `kept_` folder, unless it is `ours`."""
        places = (self.folder / f"kept_{number}" for number in count(1))
        kept = next(place for place in places if not os.path.lexists(place))
        for name in names:
            if os.path.lexists(path := self.folder / name) and not _is_one_of(path, ours):
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, kept / name)
        if kept.exists():
            logger.info("Files that may have been edited were in the way, and are now in %s", kept)

    def _place(self, name: str) -> None:
        source, target = self._incoming / name, self.folder / name
        if target.exists() and target.samefile(source):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        twin = self._incoming / self._new_draft_name().name
        try:
            twin.hardlink_to(source)
        except OSError:  # FAT and some network drives have no links
            shutil.copyfile(source, twin)
        shutil.move(twin, target)

    def _new_draft_name(self) -> Path:
        return self.folder / f"{self._draft_prefix}{uuid.uuid4().hex[:12]}"


def checksums(folder: Path) -> Checksums:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def _parents(names: Iterable[str]) -> list[Path]:
    return sorted({parent for name in names for parent in Path(name).parents[:-1]})


def _is_one_of(path: Path, known: Collection[str]) -> bool:
    return path.is_file() and not path.is_symlink() and file_digest(path) in known
