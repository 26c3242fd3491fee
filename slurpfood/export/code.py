"""The code that an exported model runs on: a copy of `runtime/`, and what that needs."""

import ast
import shutil
from pathlib import Path

import jinja2

import slurpfood.runtime
import slurpfood_prep
from slurpfood_prep.files import write_text

RUNTIME, PREP = (Path(package.__path__[0]) for package in (slurpfood.runtime, slurpfood_prep))
TEMPLATES = Path(__file__).with_name("templates") / "model"
# Each has a wheel for 64-bit ARM Linux, macOS and Windows, as .ci/check-platforms shows.
REQUIREMENTS = [
    "numpy>=2",
    "onnxruntime>=1.23",
    "sounddevice>=0.5",
    "soundfile>=0.13",
    "soxr>=0.5",
    "threadpoolctl>=3.5",
    "typer>=0.16",
]


def write_code(folder: Path) -> None:
    for file in _with_imports(sorted(RUNTIME.glob("*.py"))):
        (folder / file.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(file, folder / file.parent.name / file.name)
    write_template("__main__.py", folder)
    write_template("requirements.txt", folder, requirements=REQUIREMENTS)


def write_template(name: str, folder: Path, **values: object) -> None:
    source = (TEMPLATES / f"{name}.jinja").read_text("utf-8")
    text = jinja2.Template(source, keep_trailing_newline=True).render(**values)
    write_text(text, folder / name)


def _with_imports(files: list[Path]) -> list[Path]:
    """The files, and every module of `slurpfood_prep` that they lead to."""
    files = [*files, PREP / "__init__.py"]
    for file in files:  # which grows
        for node in ast.walk(ast.parse(file.read_bytes())):
            package, _, module = (getattr(node, "module", None) or "").partition(".")
            if package == PREP.name and PREP / f"{module}.py" not in files:
                files.append(PREP / f"{module}.py")
    return files
