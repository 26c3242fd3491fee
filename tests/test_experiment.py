import pytest
from typer.main import get_command
from typer.testing import CliRunner

from slurpfood.cli import app
from slurpfood.config.experiment import Experiment
from slurpfood.paths import ENCODERS, HPARAMS
from slurpfood.sweep.plan import Sweep
from slurpfood.training.run_options import check_grid_options, completed_options
from slurpfood_prep.errors import InputError


def settings(*arguments):
    return Experiment.from_arguments([str(argument) for argument in arguments]).settings


def written(path, text):
    path.write_text(text)
    return path


def test_the_defaults_are_the_papers():
    expected = {
        "encoder_source": "microsoft/wavlm-base-plus",
        "split": "oov",
        "lr": 5e-5,
        "number_of_epochs": 30,
        "batch_size": 10,
        "frozen_layers": 0,
        "loss": "nll",
        "pooling": "mean",
    }
    assert expected.items() <= settings("oov").items()


def test_later_layers_win(tmp_path):
    encoder = (ENCODERS / "wavlm.yaml").read_text() + "lr: 0.1\nbatch_size: 2\ntop_k: 5\n"
    written(tmp_path / "mine.yaml", encoder)
    own = written(tmp_path / "x.yaml", "recipe: slurp_ood\nencoder: mine.yaml\nlr: 0.2\ntop_k: 6")
    found = settings(own, "--top_k=7")
    assert (found["batch_size"], found["lr"], found["top_k"]) == (2, 0.2, 7)
    assert found["output_folder"] == "results/x/mine_nll_mean/1234"


def test_a_condition_changes_defaults_but_not_what_was_asked_for():
    assert settings("oov", "--frozen_layers=all")["lr"] > settings("oov")["lr"]
    assert settings("oov", "--frozen_layers=all", "--lr=1e-6")["lr"] == 1e-6


@pytest.mark.parametrize("folder", ["007", "a=b", "x #y", "(z)", "$HOME, ü: 1", "2024/10", "it's"])
def test_a_folder_name_stays_as_typed(folder):
    assert settings("oov", f"--output_folder={folder}")["output_folder"] == folder


def test_run_options_are_kept_apart():
    experiment = Experiment.from_arguments(["oov", "--device", "cpu", "--debug", "--seed=3"])
    assert experiment.run_options == {"device": "cpu", "debug": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["oov", "--lrr=1"], "Did you mean 'lr'"),
        (["oov", "--prec=bf16"], "'prec' is not a setting"),
        (["oov", "--batch_size=ten"], "must be a number"),
        (["oov", "--fast=perhaps"], "true or false"),
        (["oov", "--encoder=wavlmm"], "no encoder 'wavlmm'"),
        (["oov", "lr=1"], "--key=value"),
        (["oov", "--output_folder="], "has no value"),
        (["oov", "--output_folder", "my", "run"], "takes one name"),
        (["oov", f"--encoder={HPARAMS / 'cg.yaml'}"], "defines no `backbone`"),
        (["oov", "--frozen_layers=true"], "must not be true or false"),
        (["oov", "--recipe=kshot"], "chooses the recipe"),
        (["oov", "--output_folder=null"], "output_folder is empty"),
        (["kshot", "--data_folder=a", "--encoder=meaning", "--lr=1"], "'lr' is not a setting"),
        (["kshot", "--encoder=meaning", "--from_transcripts=false"], "is not a setting"),
        (["oo"], "no experiment 'oo'"),
        ([], "Name an experiment"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        settings(*arguments)


def test_a_misspelt_key_in_a_file_is_named_with_the_file(tmp_path):
    own = written(tmp_path / "own.yaml", "recipe: slurp_ood\npoolng: mean")
    with pytest.raises(InputError, match=r"own\.yaml, 'poolng'"):
        settings(own)
    text = (ENCODERS / "wavlm.yaml").read_text() + "frozen_layer: 2"
    with pytest.raises(InputError, match=r"mine\.yaml, 'frozen_layer'"):
        settings("oov", f"--encoder={written(tmp_path / 'mine.yaml', text)}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("output_folder: 2027-01-02", "in quotes"),
        ("when fast=true: 3", "indented lines"),
        ("backbone: !new:torch.nn.Identity", "subclass of Backbone"),
    ],
)
def test_a_value_of_the_wrong_kind_in_a_file_is_named(line, message, tmp_path):
    own = written(tmp_path / "own.yaml", f"recipe: slurp_ood\n{line}")
    with pytest.raises(InputError, match=message):
        Experiment.from_arguments([str(own)]).load()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("when los=topk: {lr: 1}", "never holds: 'los' is not .* Did you mean 'loss'"),
        ("when loss=top_k: {lr: 1}", "never holds: .* must be nll or topk"),
        ("when fast=yes: {lr: 1}", "never holds: .* true or false"),
        ("when frozen_layers=most: {lr: 1}", "never holds: .* half or all"),
        ("when encoder=wisper: {lr: 1}", "never holds"),
        ("when recipe=slurp: {lr: 1}", "never holds"),
        ("when device=cpu: {lr: 1}", "never holds: device is not given"),
        ("when repeats=3: {lr: 1}", "never holds"),
        ("when loss=nll: {when poling=mean: {lr: 1}}", "never holds"),
        ("when loss=nll: {encoder: whisper}", "encoder cannot be set inside"),
        ("when loss=nll: {loss: topk}", "undoes its own condition"),
        ("shots: [1]", "'shots' is not a setting"),
        ("augment: !new:torch.nn.Identity", "takes a plain value, such as false"),
        ("augment: {rooms: 3}", "takes a plain value"),
        ("mine: !new:torch.nn.Identity\nbalance: !ref <mine>", "takes a plain value"),
        ("target: !name:torch.nn.functional.nll_loss", "takes a plain value, such as scenario"),
        ("augment: !ref <loss>", "true or false"),
        ("output_folder:", "output_folder is empty"),
    ],
)
def test_a_line_that_would_be_ignored_is_refused(line, message, tmp_path):
    with pytest.raises(InputError, match=message):
        settings(written(tmp_path / "own.yaml", f"recipe: slurp_ood\n{line}"))


@pytest.mark.parametrize(
    ("lines", "flag"),
    [
        ("when loss=topk: {top_k: 9}", "--loss=topk"),
        ("when encoder=whisper: {top_k: 9}", "--encoder=whisper"),
        ("when debug=true: {top_k: 9}", "--debug"),
        ("when frozen_layers=half: {top_k: 9}", "--fast"),
        ("when loss=nll: {when fast=true: {top_k: 9}}", "--fast"),
        ("big: false\nwhen big=true: {top_k: 9}", "--big"),
        ("n: 1\nbatch_size: !ref <n> * 2\nwhen batch_size=4: {top_k: 9}", "--n=2"),
    ],
)
def test_a_block_counts_when_its_condition_holds(lines, flag, tmp_path):
    own = written(tmp_path / "own.yaml", f"recipe: slurp_ood\n{lines}")
    assert (settings(own)["top_k"], settings(own, flag)["top_k"]) == (2, 9)


def test_a_run_option_that_is_referred_to_still_takes_effect(tmp_path):
    lines = "recipe: slurp_ood\nprecision: fp32\noutput_folder: !ref results/<precision>"
    experiment = Experiment.from_arguments(
        [str(written(tmp_path / "a.yaml", lines)), "--precision=bf16"]
    )
    assert experiment.run_options == {"precision": "bf16"}
    assert experiment.settings["output_folder"] == "results/bf16"


@pytest.mark.parametrize("recipe", ["oov", "kshot"])
@pytest.mark.parametrize("encoder", sorted(ENCODERS.iterdir()), ids=lambda path: path.stem)
def test_an_encoders_file_serves_either_recipe(recipe, encoder):
    assert settings(recipe, f"--encoder={encoder}", "--data_folder=a")["encoder"] == encoder.stem


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--nonfinite_patience=3", "not supported. A run stops"),
        ("--remove_vector_weight_decay", "not supported"),
        ("--tqdm_colored_bar", "not supported"),
        ("--log_config=a.yaml", "not supported"),
        ("--jit_module_keys=model", "not supported"),
        ("--debug_epochs=1", "no effect without --debug"),
        ("--distributed_launch", "torchrun"),
    ],
)
def test_a_run_option_that_would_be_ignored_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        completed_options(Experiment.from_arguments(["oov", option]).run_options)


def test_a_grid_refuses_the_run_options_that_it_has_no_use_for():
    check_grid_options({"device": "cpu", "precision": "fp32"}, trains=False)
    check_grid_options({"max_grad_norm": 1}, trains=True)
    for option, trains in [({"max_grad_norm": 1}, False), ({"test_only": True}, True)]:
        with pytest.raises(InputError, match="no effect"):
            check_grid_options(option, trains)


@pytest.mark.parametrize("value", ["", "''", "!ref results/<seed>"])
def test_a_sweeps_output_folder_must_be_a_name(value, tmp_path):
    sweep = written(tmp_path / "mine.yaml", f"experiments: [oov]\noutput_folder: {value}")
    with pytest.raises(InputError, match="output_folder must name a folder"):
        Sweep.from_arguments(str(sweep))


def test_saving_the_settings_keeps_an_edited_copy(tmp_path):
    experiment = Experiment.from_arguments(["oov"])
    experiment.save(tmp_path)
    (tmp_path / "hyperparams.yaml").write_text("my notes")
    experiment.save(tmp_path)
    assert {path.read_text() for path in tmp_path.rglob("*.yaml")} == {experiment.text, "my notes"}


def test_help_shows_the_settings_that_a_run_would_have():
    shown = CliRunner().invoke(app, ["train", "oov", "--help", "--encoder=whisper"])
    assert "encoder_source: openai/whisper-tiny" in shown.output


@pytest.mark.parametrize("option", ["-h", "--help"])
@pytest.mark.parametrize("command", get_command(app).commands)
def test_every_command_has_help(command, option):
    assert f"{command} [OPTIONS]" in CliRunner().invoke(app, [command, option]).output


@pytest.mark.parametrize("path", sorted(HPARAMS.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_flat_text_is_an_experiment_of_its_own(path, tmp_path):
    first = Experiment.from_arguments([str(path), "--data_folder=here"])
    again = Experiment.from_arguments([str(written(tmp_path / "flat.yaml", first.text))])
    assert (again.settings, again.definitions) == (first.settings, first.definitions)
