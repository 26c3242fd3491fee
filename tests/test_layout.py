import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import slurpfood

PACKAGE = Path(slurpfood.__file__).parent


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_between_subjects_make_no_circle():
    needs = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        subject = Path(path.relative_to(PACKAGE).parts[0]).stem
        ours = [name for name in imported_names(path) if name.startswith("slurpfood.")]
        needs[subject] |= {name.split(".")[1] for name in ours} - {subject}
    order = list(TopologicalSorter(needs).static_order())
    assert order.index("audio") < order.index("models") < order.index("training")
    assert "explain" not in needs["report"]
    assert "report" not in needs["explain"]


def test_the_runtime_needs_nothing_that_an_exported_model_lacks():
    lacking = ("slurpfood", "torch", "transformers", "speechbrain", "scipy", "numba", "pandas")
    carried = "slurpfood_prep."
    for path in (PACKAGE / "runtime").rglob("*.py"):
        names = [name for name in imported_names(path) if not name.startswith(carried)]
        assert not [name for name in names if f"{name}.".startswith(lacking)], path
