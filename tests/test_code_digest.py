import shutil

import numpy as np
import pytest

from slurpfood.features.code_digest import (
    SCRIPT,
    Module,
    code_digest,
    modules_behind,
    modules_in_yaml,
)
from slurpfood.paths import RECIPES

FILES = {
    "encoder_x.py": "import torch\nfrom parts_x import mel\ndef late():\n    import lazy_x\n",
    "parts_x/__init__.py": "",
    "parts_x/mel.py": "from . import window\nfrom .deep.floor import FLOOR\n",
    "parts_x/window.py": "import importlib\nimportlib.import_module('named_x')\n",
    "parts_x/deep/floor.py": "FLOOR = 0\nimport encoder_x\n",
    "lazy_x.py": "",
    "named_x.py": "",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "code" / name).write_text(text)
    return tmp_path / "code"


def digest_of(folder):
    return code_digest(modules_in_yaml("backbone: !new:encoder_x.Encoder", [folder]), [folder])


@pytest.mark.parametrize("name", FILES)
def test_an_edit_to_anything_that_is_imported_is_a_new_digest(folder, name):
    before = digest_of(folder)
    (folder / name).write_text(FILES[name] + "GAIN = 2\n")
    assert digest_of(folder) != before


def test_values_that_python_calls_equal_are_told_apart(folder):
    digests = set()
    values = ["0", "0.0", "False", "None", "''", "[]", "{'a': 0}", "{**a}"]
    for value in values:
        (folder / "lazy_x.py").write_text(f"GAIN = {value}")
        digests.add(digest_of(folder))
    assert len(digests) == len(values)


def test_places_comments_layout_and_unimported_files_do_not_count(folder):
    before = digest_of(folder)
    moved = shutil.move(folder, folder.with_name("moved"))
    (moved / "plots.py").write_text("COLOUR = 'red'")
    (moved / "parts_x/deep/floor.py").write_text(
        '"""The floor."""\n\nFLOOR = (\n    0  # for now\n)\nimport encoder_x\n'
    )
    assert digest_of(moved) == before


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        ("pooling.py", True),
        ("batching.py", True),
        ("headers.py", True),
        ("page.py", False),
        ("download.py", False),
    ],
)
def test_our_own_modules_count_if_they_can_change_a_result(monkeypatch, edited, counts):
    recipe = [Module(SCRIPT, RECIPES / "slurp_ood" / "train.py")]
    before, read = code_digest(recipe), type(RECIPES).read_bytes
    monkeypatch.setattr(
        type(RECIPES), "read_bytes", lambda path: read(path) + b"X = 1" * (path.name == edited)
    )
    assert (code_digest(recipe) != before) == counts


def test_a_function_that_an_object_holds_counts_but_a_library_does_not():
    class Holder:
        pass

    holder = Holder()
    holder.steps = [{"first": code_digest}, np.negative, pytest.approx(1)]
    assert {module.name for module in modules_behind(holder)} == {__name__, code_digest.__module__}
