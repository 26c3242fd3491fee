"""A recipe as the speechbrain/speechbrain repository wants it, generated from our sources."""

import filecmp
import json
import logging
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from slurpfood.config.experiment import Experiment
from slurpfood.config.yaml_layers import read_layer
from slurpfood.export.hparams import readers, write_whole_yaml
from slurpfood.paths import HPARAMS, RECIPES, ROOT
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import atomic_file
from slurpfood_prep.manifest import with_durations, write_manifest
from slurpfood_prep.slurp import read_slurp

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upstream:
    """A recipe's place in SpeechBrain, and how their tests run it on `{samples}`.

    Each has a dataset name of its own, so that no file of theirs has to change.
    """

    dataset: str
    test_flags: str
    outputs: str


UPSTREAM = {
    "slurp_ood": Upstream(
        "SLURPFOOD",
        "--manifests={samples} --number_of_epochs=2",
        "results.json,predictions_test.csv,hyperparams.yaml,log.txt,model/model.json",
    ),
    "kshot": Upstream(
        "KShotIntents",
        "--data_folder={samples} --corpus=own --intents=all --test_speakers=null "
        "--dev_speakers=null --speakers=2 --shots=1 --repeats=1",
        "results.json,grid.csv,hyperparams.yaml",
    ),
}
SAMPLE_INTENTS = ["alarm_set", "play_music"]
SAMPLE_TAKES = 2
SAMPLE_SPEAKERS = {"train": slice(None, -2), "dev": slice(-2, -1), "test": slice(-1, None)}

README_ENDING = """
## In SpeechBrain's repository

```bash
pip install -r extra_requirements.txt    # that file says where slurpfood comes from
python train.py hparams/{first}.yaml --data_folder=FOLDER
```

`slurpfood export-recipe` generated this folder. Each file in `hparams/` is whole, with its encoder
written into it, so `--encoder` does not apply here: change `--encoder_source`, or export again
with another `--encoder`. The recordings in `{samples}` are synthetic speech, for tests.
"""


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
    experiments = [Experiment.from_arguments([one, *settings]) for one in _experiments_of(name)]
    upstream = UPSTREAM[experiments[0].recipe]
    place, samples = f"recipes/{upstream.dataset}", f"tests/samples/{upstream.dataset}"
    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        _write_recipe(experiments, draft / place, samples)
        _write_samples(draft / samples)
        rows = [_test_row(experiment, upstream, place, samples) for experiment in experiments]
        (draft / "tests/recipes").mkdir()
        pd.DataFrame(rows).to_csv(draft / f"tests/recipes/{upstream.dataset}.csv", index=False)
        _copy_without_overwriting(draft, folder)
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


def _write_recipe(experiments: Sequence[Experiment], folder: Path, samples: str) -> None:
    source = RECIPES / experiments[0].recipe
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.yaml", "__pycache__"))
    (folder / "hparams").mkdir()
    for experiment in experiments:
        write_whole_yaml(experiment, folder / "hparams" / f"{experiment.name}.yaml")

    script, readme = ((source / name).read_text("utf-8") for name in ("train.py", "README.md"))
    readme = re.sub(r"\[([^]]*)\]\((?!https?:|#)[^)]*\)", r"\1", readme)  # links into our docs
    extra = "[phones]" if any("allosaurus" in one.text.lower() for one in experiments) else ""
    texts = {
        "train.py": script + _readers_elsewhere(experiments, script),
        "README.md": readme + README_ENDING.format(first=experiments[0].name, samples=samples),
        "extra_requirements.txt": _requirement(f"slurpfood{extra}"),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8", newline="\n")


def _requirement(package: str) -> str:
    """Our own line, by address. By name alone, pip would take whatever PyPI has under that name."""
    origin = json.loads(distribution("slurpfood").read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    if url.startswith("https://") and "vcs_info" in origin:
        return f"{package} @ {origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}\n"
    logger.info("Before you share the recipe, put slurpfood's address in extra_requirements.txt.")
    return (
        "# This recipe needs slurpfood, which is not on PyPI: never install it by name alone.\n"
        "# Install it from a clone, or complete the next line and remove its #.\n"
        f"# {package} @ git+ADDRESS@COMMIT\n"
    )


def _readers_elsewhere(experiments: Sequence[Experiment], script: str) -> str:
    """A comment that says where each setting is read, if the script does not show it.

    SpeechBrain's YAML check takes that as a use. A key that nothing reads is not listed, so the
    check still catches it.
    """
    lines = {
        f'# hparams["{key}"]: {reader}\n'
        for experiment in experiments
        for key, reader in readers(experiment).items()
        if reader and f'["{key}"]' not in script and f"hparams.{key}" not in script
    }
    return "".join(["\n# Where the other settings are read:\n", *sorted(lines)])


def _write_samples(folder: Path) -> None:
    """A few quickstart recordings, as `<speaker>/<intent>/` and as a split by speaker."""
    rows = read_slurp(ROOT / "corpora" / "quickstart").drop(columns="subset")
    rows = rows[rows["intent"].isin(SAMPLE_INTENTS)].groupby(["speaker", "intent"])
    rows, _ = with_durations(rows.head(SAMPLE_TAKES))
    places = rows["speaker"] + "/" + rows["intent"] + "/" + rows["ID"]
    for source, place in zip(rows["wav"], places, strict=True):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / place)
    rows, speakers = rows.assign(wav=places), sorted(set(rows["speaker"]))
    for subset, share in SAMPLE_SPEAKERS.items():
        write_manifest(rows[rows["speaker"].isin(speakers[share])], folder / f"{subset}.csv")


def _test_row(
    experiment: Experiment, upstream: Upstream, place: str, samples: str
) -> dict[str, str]:
    return {
        "Task": "SLU",
        "Dataset": upstream.dataset,
        "Script_file": f"{place}/train.py",
        "Hparam_file": f"{place}/hparams/{experiment.name}.yaml",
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
