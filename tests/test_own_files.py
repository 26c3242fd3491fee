import json
import os

import pytest

from slurpfood_prep.digest import file_digest
from slurpfood_prep.own_files import OwnFiles


def write(folder, files):
    with OwnFiles(folder, "test").rewritten() as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)


def visible(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("with_links", [True, False])
def test_our_outdated_files_go_and_edited_ones_are_kept(tmp_path, monkeypatch, with_links):
    def refuse(*arguments):
        raise PermissionError

    if not with_links:
        monkeypatch.setattr(os, "link", refuse)
    write(tmp_path, {"a": "1", "b": "2", "gone/c": "3", "d": "4"})
    for name in ("b", "d", "e", "sub"):
        (tmp_path / name).write_text("mine")
    write(tmp_path, {"a": "5", "b": "6", "sub/f": "7"})
    mine = dict.fromkeys(["e", "kept_1/b", "kept_1/d", "kept_1/sub"], "mine")
    assert visible(tmp_path) == {"a": "5", "b": "6", "sub/f": "7", **mine}
    assert not (tmp_path / "gone").exists()


def test_a_linked_file_is_not_written_through(tmp_path):
    (tmp_path / "mine").write_text("mine")
    write(tmp_path / "out", {"a": "1"})
    (tmp_path / "out" / "b").symlink_to(tmp_path / "mine")
    write(tmp_path / "out", {"b": "2"})
    assert visible(tmp_path) == {"mine": "mine", "out/b": "2", "out/kept_1/b": "mine"}


def test_a_ledger_cannot_reach_outside_its_folder(tmp_path):
    mine, folder = tmp_path / "mine", tmp_path / "out"
    mine.write_text("mine")
    write(folder, {"a": "1"})
    (folder / "up").symlink_to(tmp_path)
    ledger = dict.fromkeys(["../mine", "up/mine", str(mine)], file_digest(mine))
    (folder / ".slurpfood-test.json").write_text(json.dumps(ledger))
    write(folder, {"a": "2"})
    assert mine.read_text() == "mine"
