import csv
import importlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.nnet.schedulers import NewBobScheduler
from typer.testing import CliRunner

from slurpfood.audio import load_audio
from slurpfood.cli import app
from slurpfood.config.experiment import Experiment
from slurpfood.config.yaml_layers import read_layer, resolved
from slurpfood.export.formatting import SETTINGS
from slurpfood.export.recipe import export_recipe
from slurpfood.export.templates.slurp_ood.train import IntentBrain as ExportedBrain
from slurpfood.export.upstream import UPSTREAM
from slurpfood.kshot.corpus import read_corpus
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers
from slurpfood.models.any_loss import loss_of
from slurpfood.models.any_pooling import pooling_of
from slurpfood.models.intent import IntentModel
from slurpfood.paths import HPARAMS, ROOT
from slurpfood_prep.errors import InputError
from slurpfood_prep.prepare import SLURP_SPLITS, build_split

QUICKSTART = ROOT / "corpora" / "quickstart"
WITHOUT_SLURPFOOD = """
import os, runpy, sys
sys.modules["slurpfood"] = sys.modules["slurpfood_prep"] = None
sys.argv.pop(0)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""
OWN_METHOD = """
import torch
from slurpfood.models import losses

FLOOR = 0.5


class BySpeaker(torch.nn.Module):
    def __init__(self, k):
        super().__init__()
        self.k, self.weights = k, torch.nn.Parameter(torch.ones(9))

    def forward(self, log_probabilities, targets, speaker):
        top_k_loss = losses.top_k_loss(log_probabilities, targets, self.k)
        return top_k_loss * self.weights[speaker].mean() + FLOOR


class Projected(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, 5)

    def forward(self, frames, lengths):
        return self.linear(frames.mean(1))


def never_used():
    pass
"""
OWN_EXPERIMENT = """
recipe: slurp_ood
hardest: 3
loss: !new:methods.BySpeaker
    k: !ref <hardest>  # a comment
pooling: !name:methods.Projected
lr_annealing: !new:speechbrain.nnet.schedulers.LinearScheduler [0.01, 0.002, 2]
wav_augment: !new:speechbrain.augment.augmenter.Augmenter
    concat_original: true
    augmentations:
      - !new:speechbrain.augment.time_domain.SpeedPerturb {orig_freq: 16000}
fea_augment: !new:speechbrain.augment.freq_domain.SpectrogramDrop
    drop_length_high: 6
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
    precision: 4
"""


def rows_in(checkout):
    texts = [path.read_text() for path in sorted(checkout.glob("tests/recipes/*.csv"))]
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speechbrain")
    for recipe in UPSTREAM:
        export_recipe(recipe, folder)
    return folder


@pytest.fixture
def imported(monkeypatch):
    """Imports a module of an exported recipe, and forgets that recipe afterwards."""
    names = set()

    def load(folder, name):
        monkeypatch.syspath_prepend(folder)
        names.update(path.stem for path in folder.glob("*.py"))
        return importlib.import_module(name)

    yield load
    for name in names:
        sys.modules.pop(name, None)


def run_row(checkout, *settings):
    """Start the only row as SpeechBrain's runner does, where slurpfood cannot be imported."""
    (row,) = rows_in(checkout)
    flags = [*shlex.split(row["test_debug_flags"]), "--device=cpu", "--output_folder=out"]
    command = [row["Script_file"], row["Hparam_file"], *flags, *settings]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_SLURPFOOD, *command], cwd=checkout, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    expected = re.fullmatch(r"file_exists=\[(.*)\]", row["test_debug_checks"])[1].split(",")
    assert [name for name in expected if not (checkout / "out" / name).is_file()] == []
    return checkout / "out"


def test_every_experiment_has_a_row_and_every_row_its_files(checkout):
    rows = rows_in(checkout)
    listed = {checkout / row["Hparam_file"] for row in rows}
    assert listed == set(checkout.rglob("*.yaml"))
    ours = [path for path in HPARAMS.glob("*.yaml") if "recipe: slots" not in path.read_text()]
    assert {path.name for path in listed} == {path.name for path in ours}
    for row in rows:
        assert all((checkout / row[name]).is_file() for name in row if name.endswith("_file"))


def test_a_recipe_needs_only_a_few_public_packages(checkout):
    lines = {
        path.parent.name: re.findall(r"(?m)^[\w-]+", path.read_text())
        for path in checkout.rglob("extra_requirements.txt")
    }
    assert lines == {
        "SLURPFOOD": ["pandas", "platformdirs", "transformers"],
        "KShotIntents": ["allosaurus", "pandas", "transformers"],
    }
    for path in [*checkout.rglob("*.py"), *checkout.rglob("*.yaml")]:
        assert not re.search(r"(import|from|:) ?slurpfood[._ ]|noqa|type: ignore", path.read_text())


def test_the_code_keeps_speechbrains_lint_rules(checkout):
    rules = ["--select=E,W,F,I,B,C4,UP", "--ignore=E501,B007,B023,B904,C408,C414,C416,C417"]
    options = [f"--config={SETTINGS}", "--target-version=py38", "--no-cache", "recipes"]
    for command in (["check", *rules], ["format", "--check"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, *options], cwd=checkout, check=True)


def test_every_key_is_used_further_down_or_read_by_the_scripts_code(checkout):
    for row in rows_in(checkout):
        script, text = (
            re.sub("#.*", "", (checkout / row[name]).read_text())
            for name in ("Script_file", "Hparam_file")
        )
        for key in re.finditer(r"^(?!__set_seed|find_unused)(\w+):", text, re.MULTILINE):
            named = f'["{key[1]}"]' in script or f"hparams.{key[1]}" in script
            assert named or f"<{key[1]}>" in text[key.end() :], (row["Hparam_file"], key[1])


def test_an_exported_file_has_our_values(checkout):
    for path in checkout.rglob("*.yaml"):
        encoder = ["--encoder=phones"] * path.stem.startswith("kshot")
        ours = Experiment.from_arguments([path.stem, "--data_folder=data", *encoder]).settings
        theirs = resolved(read_layer(path))
        shared = (ours.keys() & theirs.keys()) - {"data_folder", "output_folder"}
        assert {"lr", "number_of_epochs", "encoder_source"} < shared
        assert {key: theirs[key] for key in shared} == {key: ours[key] for key in shared}


@pytest.mark.parametrize(
    ("kind", "shape", "settings"),
    [
        ("wavlm", {}, "--loss=topk --pooling=segmented --segment_frames=20"),
        ("wav2vec2", {"do_stable_layer_norm": True}, "--layer=2 --frozen_layers=half"),
        ("hubert", {}, "--frozen_layers=all --pooling=attentive --target=scenario+action"),
        ("whisper", {}, "--frozen_layers=1 --output_norm=false"),
    ],
)
def test_the_exported_recipe_gives_our_loss_and_trains_as_many_weights(
    kind, shape, settings, tiny_source, imported, tmp_path
):
    source = whisper_source(tiny_source) if kind == "whisper" else tiny_source(kind, **shape)
    settings = [f"--encoder={kind}", f"--encoder_source={source}", *settings.split()]
    folder = export_recipe("oov", tmp_path, settings)
    train, samples = imported(folder, "train"), tmp_path / "tests/samples/SLURPFOOD"
    text = (folder / "hparams/oov.yaml").read_text()
    hparams = load_hyperpyyaml(text, {"output_folder": str(tmp_path / "out")})
    train.prepare_slurpfood("", hparams["csv_folder"], "", manifests=str(samples))
    hparams["compute_cost"] = train.chosen(hparams["loss"], hparams["losses"])
    datasets, _, labels = train.dataio_prep(hparams)
    train.build_model(hparams, labels)
    brain = train.IntentBrain(hparams["modules"], hparams=hparams, run_opts={"device": "cpu"})
    brain.modules.eval()
    rows = [0, 2, 3]
    batches = [sb.dataio.batch.PaddedBatch([datasets["train"][row]]) for row in rows]
    scores = torch.cat([brain.compute_forward(one, sb.Stage.TRAIN)[0] for one in batches])
    together = sb.dataio.batch.PaddedBatch([datasets["train"][row] for row in rows])
    theirs = brain.compute_objectives((scores, torch.arange(3)), together, sb.Stage.TRAIN)

    own = Experiment.from_arguments(["oov", *settings]).load()
    model = IntentModel(own["backbone"], pooling_of(own), labels, False, own["output_norm"]).eval()
    model.heads.load_state_dict(hparams["heads"].state_dict())
    model.pooling.load_state_dict(brain.modules["pooling"].pooling.state_dict())
    table = pd.read_csv(samples / "train.csv").iloc[rows]
    clips = [load_audio(samples / wav) for wav in table["wav"]]
    targets = torch.tensor([labels.names.index(name) for name in labels.of_rows(table)])
    ours = loss_of(own)(model.log_probabilities(clips), targets)
    assert theirs.item() == pytest.approx(ours.item(), rel=1e-4)

    def trained(module):
        return sum(weight.numel() for weight in module.parameters() if weight.requires_grad)

    key_biases = 2 * 32 * (kind == "whisper")  # only our layers have them, to no effect
    assert trained(brain.modules) == trained(model) - key_biases


def whisper_source(tiny_source):
    import transformers

    folder = tiny_source("whisper")
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return folder


# The quickstart corpus has no entities to make slot_cg from.
@pytest.mark.parametrize("split", [name for name in SLURP_SPLITS if "slot_cg" not in name])
def test_the_exported_splits_are_ours(split, checkout, imported, tmp_path):
    prepare = imported(checkout / "recipes/SLURPFOOD", "prepare")
    prepare.prepare_slurpfood(QUICKSTART, tmp_path, split, lists="generated")
    ours, _ = build_split(split, QUICKSTART, lists="generated")
    theirs = {path.stem: pd.read_csv(path)["ID"].tolist() for path in tmp_path.glob("*.csv")}
    assert theirs == {name: table["ID"].tolist() for name, table in ours.items()}


def test_the_exported_draws_are_ours(checkout, imported, tmp_path):
    train = imported(checkout / "recipes/KShotIntents", "train")
    samples = checkout / "tests/samples/KShotIntents"
    train.prepare_kshot(samples, tmp_path)
    grid = {"speakers": [2], "shots": [1, 9], "repeats": 2, "seed": 7}
    theirs = train.plan_draws(grid, train.read_table(tmp_path / "train.csv"))
    pool = split_speakers(read_corpus(samples)).train
    assert {draw: rows["ID"].tolist() for draw, rows in theirs.items()} == {
        draw: recordings_of(draw, pool, 7)["ID"].tolist() for draw in (Draw(2, 1, 0), Draw(2, 1, 1))
    }


def test_an_exported_draw_learns_to_tell_strings_apart(tiny_ctc, checkout, imported, tmp_path):
    folder = checkout / "recipes/KShotIntents"
    train = imported(folder, "train")
    given = {"data_folder": "", "encoder_source": str(tiny_ctc), "output_folder": str(tmp_path)}
    hparams = load_hyperpyyaml((folder / "hparams/kshot.yaml").read_text(), given)
    hparams["label_encoder"].update_from_iterable("abc")
    names = [f"{intent}{take}" for take in range(4) for intent in "abc"]
    rows = pd.DataFrame({"ID": names, "wav": names, "intent": [name[0] for name in names]})
    phones = {name: torch.tensor([9] * int(name[1]) + [ord(name[0]) - 96] * 3) for name in names}
    assert train.run_draw(hparams, {"device": "cpu"}, rows[:9], rows[9:], phones) == 100


def test_a_manifests_bounds_are_followed(checkout, imported, tmp_path):
    utils = imported(checkout / "recipes/SLURPFOOD", "utils")
    shutil.copy(next(checkout.rglob("*.flac")), tmp_path / "a.flac")
    (tmp_path / "rows.csv").write_text("wav,start,end\n$data_root/a.flac,0.25,0.75\n")
    (wav,) = utils.read_manifest(tmp_path / "rows.csv")["wav"]
    assert utils.duration(wav) == 0.5
    torch.testing.assert_close(utils.read_clip(wav).numpy(), load_audio(wav))


def test_a_users_own_method_trains_without_slurpfood(tiny_source, tmp_path):
    (tmp_path / "methods.py").write_text(OWN_METHOD)
    (tmp_path / "mine.yaml").write_text(OWN_EXPERIMENT)
    checkout = tmp_path / "speechbrain"
    command = [
        str(tmp_path / "mine.yaml"),
        str(checkout),
        f"--encoder_source={tiny_source('wavlm')}",
    ]
    assert CliRunner().invoke(app, ["export-recipe", *command]).exit_code == 0
    assert "never_used" not in (checkout / "recipes/SLURPFOOD/custom.py").read_text()

    out = run_row(checkout)
    log = (out / "train_log.txt").read_text()
    assert "epoch: 2, lr: 2.0000e-03" in log
    assert "test accuracy: " in log
    assert len(pd.read_csv(out / "predictions_test.csv")) == 4
    weights = torch.load(max(out.glob("save/*/compute_cost.ckpt")))["weights"]
    assert (weights < 1).any()


def test_a_grid_trains_without_slurpfood(tiny_ctc, tmp_path):
    export_recipe("kshot_grabo", tmp_path, [f"--encoder_source={tiny_ctc}", "--least_steps=2"])
    grid = pd.read_csv(run_row(tmp_path, "--phone_units=3") / "grid.csv")
    assert json.loads(grid.drop(columns="accuracy").to_json(orient="values")) == [[2, 1, 0]]
    assert 0 <= grid["accuracy"][0] <= 100


@pytest.mark.parametrize(
    ("name", "setting", "named"),
    [
        ("oov", "--augment=true", "augment: True"),
        ("oov", "--speech_only=true", "speech_only: True"),
        ("oov", "--encoder=meaning", "encoder: meaning"),
        ("oov", "--adapter=lora", "adapter: lora"),
        ("oov", "--layer=weighted", "layer: weighted"),
        ("oov", f"--script={__file__}", "script: "),
        ("oov", "--loss=!name:slurpfood.features.cache.CachedFrontEnd", "CachedFrontEnd"),
        ("oov", "--loss=!name:nowhere.loss", "nowhere"),
        ("oov", "--pooling=sum", "pooling is 'sum'"),
        ("kshot", "--encoder=fused", "encoder: fused"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(name, setting, named, tmp_path):
    with pytest.raises(InputError, match=named):
        export_recipe(name, tmp_path, [setting])
    assert not any(tmp_path.iterdir())


def test_a_checkout_is_not_taken_for_the_users_code(tmp_path, monkeypatch):
    (tmp_path / "speechbrain").mkdir()
    (tmp_path / "speechbrain/__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    assert not (export_recipe("kshot", Path()) / "custom.py").exists()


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


@pytest.mark.parametrize(("lr_annealing", "lr"), [(None, 0.5), (NewBobScheduler(1), 1)])
def test_a_scheduler_takes_the_place_of_the_triangle_as_it_does_here(lr_annealing, lr):
    hparams = {"lr_schedule": "triangle", "lr_annealing": lr_annealing, "number_of_epochs": 1}
    hparams |= {"epoch_counter": SimpleNamespace(current=1), "steps_per_epoch": 10}
    brain = ExportedBrain(hparams=hparams, run_opts={"device": "cpu"})
    brain.optimizer, brain.step = torch.optim.SGD([torch.zeros(1)], lr=1), 1
    brain.on_fit_batch_start(None, should_step=True)
    assert brain.optimizer.param_groups[0]["lr"] == pytest.approx(lr)
