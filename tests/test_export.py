import csv
import json
import re
import runpy
import shlex
import sys
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from typer.testing import CliRunner

from slurpfood.cli import app
from slurpfood.config.experiment import Experiment
from slurpfood.export.recipe import UPSTREAM, export_recipe
from slurpfood.paths import HPARAMS, RECIPES
from slurpfood_prep.errors import InputError


def rows_in(checkout):
    texts = [path.read_text() for path in sorted(checkout.glob("tests/recipes/*.csv"))]
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speechbrain")
    for recipe in RECIPES.glob("*/base.yaml"):
        export_recipe(recipe.parent.name, folder)
    return folder


def test_every_experiment_has_a_row_and_every_row_its_files(checkout):
    rows = rows_in(checkout)
    listed = {checkout / row["Hparam_file"] for row in rows}
    assert listed == set(checkout.rglob("*.yaml"))
    assert {path.name for path in listed} == {path.name for path in HPARAMS.glob("*.yaml")}
    for row in rows:
        assert all((checkout / row[name]).is_file() for name in row if name.endswith("_file"))


@pytest.mark.parametrize(
    ("url", "lines"),
    [
        ("file:///home/me/slurpfood", []),
        ("https://example.org/s.git", ["slurpfood @ git+https://example.org/s.git@abc"]),
    ],
)
def test_slurpfood_is_required_by_its_public_address_or_not_at_all(
    url, lines, tmp_path, monkeypatch
):
    origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr("slurpfood.export.recipe.distribution", lambda _: Distribution.at(tmp_path))
    text = (export_recipe("oov", tmp_path) / "extra_requirements.txt").read_text()
    assert [line for line in text.splitlines() if not line.startswith("#")] == lines
    assert "/home/me" not in text


def test_an_exported_file_means_what_ours_does(checkout):
    for path in checkout.rglob("*.yaml"):
        ours, theirs = (
            Experiment.from_arguments([name, "--data_folder=data"])
            for name in (path.stem, str(path))
        )
        assert theirs.settings == ours.settings
        assert theirs.definitions == ours.definitions


def test_every_key_is_used_further_down_or_named_in_the_script(checkout):
    for row in rows_in(checkout):
        script, text = ((checkout / row[n]).read_text() for n in ("Script_file", "Hparam_file"))
        for key in re.finditer(r"^(\w+):(?! !apply)", text, re.MULTILINE):
            named = f'["{key[1]}"]' in script or f"hparams.{key[1]}" in script
            assert named or f"<{key[1]}>" in text[key.end() :], (row["Hparam_file"], key[1])


@pytest.mark.parametrize("experiment", ["mic_intent", "kshot_grabo"])
def test_a_row_trains_as_speechbrains_runner_starts_it(
    experiment, tiny_source, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = ["--encoder=whisper", f"--encoder_source={tiny_source('whisper')}"]
    command = ["export-recipe", experiment, ".", *settings, "--cache_folder=cache"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    (row,) = rows_in(tmp_path)
    Path("out").mkdir()
    Path("out/stdout.txt").touch()
    theirs = ["--device=cpu", "--output_folder=out", "--debug", "--debug_persistently"]
    ours = [row["Script_file"], row["Hparam_file"], *shlex.split(row["test_debug_flags"])]
    monkeypatch.setattr(sys, "argv", ours + theirs)
    runpy.run_path(row["Script_file"])["main"]()

    expected = re.fullmatch(r"file_exists=\[(.*)\]", row["test_debug_checks"])[1].split(",")
    assert all(Path("out", name).is_file() for name in expected)
    assert json.loads(Path("out/results.json").read_text())["settings"]["encoder"] == "whisper"


def test_exporting_again_never_loses_an_edit(tmp_path):
    readme = export_recipe("oov", tmp_path) / "README.md"
    export_recipe("oov", tmp_path)
    readme.write_text("My results")
    with pytest.raises(InputError, match=r"README\.md"):
        export_recipe("slurp_ood", tmp_path)
    assert readme.read_text() == "My results"
    assert len(list(tmp_path.rglob("*.yaml"))) == 1


def test_an_unknown_name_lists_the_recipes(tmp_path):
    with pytest.raises(InputError, match=" or ".join(UPSTREAM)):
        export_recipe("slurp", tmp_path)
