"""A recipe as the speechbrain/speechbrain repository wants it, which runs without slurpfood."""

import filecmp
import logging
import shutil
import sys
from collections.abc import Collection, Sequence
from importlib.metadata import packages_distributions
from pathlib import Path
from tempfile import TemporaryDirectory

import jinja2
import pandas as pd

from slurpfood.config.yaml_layers import read_layer
from slurpfood.export.copies import Copies
from slurpfood.export.formatting import format_as_speechbrain
from slurpfood.export.hparams import TEMPLATES, ExportedHparams
from slurpfood.export.samples import write_samples
from slurpfood.export.upstream import KNOWN_REQUIREMENTS, UPSTREAM, Upstream
from slurpfood.paths import HPARAMS
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import atomic_file

logger = logging.getLogger(__name__)


def export_recipe(name: str, folder: Path, settings: Sequence[str] = ()) -> Path:
    """Write a recipe into `folder`, which is a SpeechBrain checkout or is laid over one later.

    Parameters
    ----------
    name : str
        A recipe, for all of its experiments; or one experiment's name or file.
    settings : list of str
        Changes to every experiment, as `--key=value`.

    Returns
    -------
    Path
        The recipe's folder. No existing file is ever changed.
    """
    files = [ExportedHparams(one, settings) for one in _experiments_of(name)]
    upstream = UPSTREAM[files[0].experiment.recipe]
    place, samples = f"recipes/{upstream.dataset}", f"tests/samples/{upstream.dataset}"
    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        _write_recipe(files, draft / place)
        write_samples(draft / samples)
        rows = [_test_row(file.experiment.name, upstream, place, samples) for file in files]
        (draft / "tests/recipes").mkdir()
        pd.DataFrame(rows).to_csv(draft / f"tests/recipes/{upstream.dataset}.csv", index=False)
        _copy_without_overwriting(draft, folder)
    for note in dict.fromkeys(note for file in files for note in file.notes):
        logger.info(note)
    return folder / place


def _experiments_of(name: str) -> list[str]:
    if name in UPSTREAM:
        files = sorted(HPARAMS.glob("*.yaml"))
        return [str(file) for file in files if read_layer(file)["recipe"] == name]
    if not (Path(name).is_file() or (HPARAMS / f"{name}.yaml").is_file()):
        raise InputError(
            f"There is no recipe {name!r}. Give {' or '.join(UPSTREAM)}, or one experiment."
        )
    return [name]


def _write_recipe(files: Sequence[ExportedHparams], folder: Path) -> None:
    first = files[0].experiment
    copies = Copies(
        f"slurpfood.export.templates.{first.recipe}.train",
        [name for file in files for name in file.dotted_names],
        UPSTREAM[first.recipe].files,
        first.code_folders,
    )
    (folder / "hparams").mkdir(parents=True)
    copies.write(folder)
    format_as_speechbrain(folder)

    readme = jinja2.Template(
        (TEMPLATES / first.recipe / "README.md.jinja").read_text("utf-8"),
        keep_trailing_newline=True,
    )
    tagged = {copies.renamed(name).split(".")[0] for file in files for name in file.dotted_names}
    libraries = (copies.libraries | tagged | {"transformers"}) - {
        file.name for file in copies.files
    }
    texts = {
        **{f"hparams/{file.experiment.name}.yaml": file.text(copies.renamed) for file in files},
        "README.md": readme.render(experiments=[file.experiment.name for file in files]),
        "extra_requirements.txt": _requirements(libraries),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8", newline="\n")


def _requirements(libraries: Collection[str]) -> str:
    """What pip must install, beyond SpeechBrain, for these modules to be imported."""
    names = [KNOWN_REQUIREMENTS[name] for name in libraries if name in KNOWN_REQUIREMENTS]
    if others := {*libraries} - {*KNOWN_REQUIREMENTS, *sys.stdlib_module_names}:
        installed = packages_distributions()
        refuse(
            "The recipe would import these, which are not installed", sorted(others - {*installed})
        )
        names += [installed[name][0] for name in others]
    return "".join(f"{name}\n" for name in sorted(filter(None, names), key=str.lower))


def _test_row(name: str, upstream: Upstream, place: str, samples: str) -> dict[str, str]:
    return {
        "Task": "SLU",
        "Dataset": upstream.dataset,
        "Script_file": f"{place}/train.py",
        "Hparam_file": f"{place}/hparams/{name}.yaml",
        "Data_prep_file": f"{place}/prepare.py",
        "Readme_file": f"{place}/README.md",
        "Result_url": "",
        "HF_repo": "",
        "test_debug_flags": upstream.test_flags.format(samples=samples),
        "test_debug_checks": f"file_exists=[{upstream.outputs}]",
        "performance": "",
    }


def _copy_without_overwriting(draft: Path, folder: Path) -> None:
    files = {
        path: folder / path.relative_to(draft)
        for path in sorted(draft.rglob("*"))
        if path.is_file()
    }
    differing = [
        str(target)
        for source, target in files.items()
        if target.exists() and not filecmp.cmp(source, target, shallow=False)
    ]
    refuse("Nothing was exported, as it would change these. Move or delete them first", differing)
    for source, target in files.items():
        with atomic_file(target) as copy:
            shutil.copy(source, copy)
