import os
import shutil
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from slurpfood.cli import app
from slurpfood.config.experiment import Experiment
from slurpfood.paths import HPARAMS, shipped
from slurpfood.runs.reader import read_runs
from slurpfood.runs.sweep_record import SweepRecord
from slurpfood.sweep.local import run_each
from slurpfood.sweep.plan import Sweep
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.prepare import prepare_split


def slurpfood(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def sweep_of(folder, text, *arguments):
    (folder / "mine.yaml").write_text(text)
    return Sweep.from_arguments(str(folder / "mine.yaml"), arguments)


def settings_by_run(sweep):
    return {run.name: Experiment.from_arguments(run.arguments).settings for run in sweep.runs}


@pytest.mark.parametrize("path", sorted((HPARAMS / "sweeps").glob("*.yaml")), ids=lambda p: p.stem)
def test_every_shipped_sweep_is_listed_without_writing_anything(path, tmp_path):
    lines = slurpfood("sweep", path.stem, "--list", f"--output_folder={tmp_path}/out").splitlines()
    assert len(set(lines)) == len(lines) > 1
    assert all(line.startswith("to do") for line in lines)
    assert not (tmp_path / "out").exists()


def test_runs_are_the_product_of_the_axes_and_later_settings_win(tmp_path):
    text = """
        experiments: [non_oov, oov]
        encoders: {wavlm: , small: {encoder: whisper, lr: 1e-4, encoder_source: "007"}}
        methods: {baseline: , topk: {loss: topk}}
        seeds: [0, 7]
        settings: {lr: 0.5, batch_size: 3, number_of_epochs: 9}
    """
    runs = settings_by_run(sweep_of(tmp_path, text, "--batch_size", "4"))
    assert len(runs) == 16
    expected = {"split": "oov", "encoder": "whisper", "encoder_source": "007", "loss": "topk"}
    expected |= {"seed": 0, "lr": 1e-4, "batch_size": 4, "number_of_epochs": 9}
    assert expected.items() <= runs["oov/small/topk/seed_0"].items()
    assert runs["non_oov/wavlm/baseline/seed_7"]["lr"] == 0.5


def test_the_command_line_chooses_along_each_axis():
    typed = ["--experiments=oov", "--encoder=whisper", "--methods=[topk]", "--seeds=3,4"]
    sweep = Sweep.from_arguments("table2", [*typed, "--slurm_partition=gpu", "--slurm_time=5"])
    assert [run.name for run in sweep.runs] == [
        "oov/whisper/topk/seed_3",
        "oov/whisper/topk/seed_4",
    ]
    assert {"partition": "gpu", "time": 5, "gpus_per_node": 1}.items() <= sweep.slurm.items()


def test_axes_that_are_left_out_come_from_the_experiment_beside_the_sweep(tmp_path):
    (tmp_path / "ours.yaml").write_text("recipe: slurp_ood\nencoder: hubert\nseed: 5")
    (run,) = sweep_of(tmp_path, "experiments: [ours.yaml]").runs
    assert (run.name, run.system) == ("ours/hubert/seed_5", "hubert")


@pytest.mark.parametrize(
    ("text", "typed", "message"),
    [
        ("recipe: slurp_ood", [], "is one experiment"),
        ("seeds: [1]", [], "needs a line such as `experiments"),
        ("experiments: [oov]\nlr: 1", [], "belong under settings:\n  lr"),
        ("experiments: [oov, ovo]", [], "run ovo: There is no experiment 'ovo'"),
        ("experiments: [oov]\nseeds: [1, 1]", [], "seeds need distinct names"),
        ("experiments: [oov]\nmethods: {a/b: , ..: }", [], "suit a folder"),
        ("experiments: [oov]\nmethods: [topk]", [], "no method is described as `topk"),
        ("experiments: [oov]\nmethods: {a: loss=topk}", [], "a must be plain values"),
        ("experiments: [oov]\nmethods: {a: {loss: topk}}", ["--loss=nll"], "set for all:\n  loss"),
        ("experiments: [oov]\nsettings: {batchsize: 1}", [], "Did you mean 'batch_size'"),
        ("experiments: [oov]\nsettings: {output_folder: x}", [], "the sweep gives each run"),
        (f"experiments: [oov, cg]\nseeds: {list(range(501))}", [], "The limit is 1,000"),
    ],
    ids=range(12),
)
def test_mistakes_are_named_before_anything_runs(tmp_path, text, typed, message):
    with pytest.raises(InputError, match=message):
        sweep_of(tmp_path, text, *typed)


def test_a_wrong_value_in_the_last_run_stops_the_first(tmp_path):
    sweep = tmp_path / "mine.yaml"
    settings = f"settings: {{encoder_source: {tmp_path}}}"
    sweep.write_text(f"experiments: [quickstart]\nmethods: {{a: , b: {{loss: TOPK}}}}\n{settings}")
    with pytest.raises(InputError, match=r"Nothing was started.*/b/seed_1234, loss is 'TOPK'"):
        slurpfood("sweep", sweep, f"--output_folder={tmp_path}/out")
    assert not (tmp_path / "out").exists()


def test_slurm_is_refused_where_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="Leave out --slurm"):
        slurpfood("sweep", "quickstart", "--slurm", f"--output_folder={tmp_path}")


def test_a_crash_stops_no_other_run_and_only_what_is_missing_runs_again(tmp_path, tiny_source):
    encoder = tmp_path / "unsteady.yaml"
    whisper = (HPARAMS / "encoders" / "whisper.yaml").read_text()
    encoder.write_text(whisper.replace("!ref <layer>", "!apply:signal.raise_signal [9]"))
    source = tiny_source("whisper")
    (tmp_path / "mine.yaml").write_text(
        "experiments: [quickstart]\nencoders: [unsteady.yaml, whisper]"
    )
    results = tmp_path / "results"

    def sweep(*arguments):
        common = [f"--output_folder={results}", f"--cache_folder={tmp_path}", "--split=oov"]
        common += ["--frozen_layers=all", "--number_of_epochs=1", f"--encoder_source={source}"]
        return slurpfood("sweep", tmp_path / "mine.yaml", *common, *arguments)

    def states(*arguments):
        return [line.split()[0] for line in sweep("--list", *arguments).splitlines()]

    with pytest.raises(
        InputError, match=r"1 of 2 runs failed(?s:.*)seed_1234.log\s+Ended by SIGKILL"
    ):
        sweep("--jobs=2")
    assert states() == ["unfinished", "done"]
    slurpfood("report", results)
    assert "unsteady/seed_1234: has not finished" in (results / "report.html").read_text()

    log = results / "quickstart" / "whisper" / "seed_1234.log"
    first_log = log.read_text()
    encoder.write_text(whisper)
    sweep()
    assert states() == ["done", "done"]
    assert log.read_text() == first_log
    slurpfood("report", results)
    differences = pd.read_csv(results / "report_tables" / "difference_from_unsteady.csv")
    assert differences[["System", "oov"]].to_numpy().tolist() == [["whisper", 0]]

    assert all(run.tests["test"].audio for run in read_runs(results)[0])

    assert states("--lr=0.5") == ["changed", "changed"]
    with pytest.raises(InputError, match=r"lr was .*, and is now 0\.5"):
        sweep("--lr=0.5", "--encoder=whisper")
    assert states() == ["done", "done"]


@pytest.fixture
def own_sweep(tmp_path):
    """The arguments of a sweep of one small run, on the user's encoder, manifests and audio."""
    prepare_split("original", shipped("corpora/quickstart"), tmp_path / "manifests")
    for path in tmp_path.glob("manifests/*.csv"):
        rows = read_manifest(path).groupby("scenario").head(1)
        write_manifest(rows.assign(wav=[shutil.copy(wav, tmp_path) for wav in rows["wav"]]), path)
    (tmp_path / "swept_helper.py").write_text("WIDTH = 80\n")
    (tmp_path / "swept.py").write_text(
        "from torch import nn\n"
        "from slurpfood.encoders.base import Backbone\n"
        "from swept_helper import WIDTH\n"
        "class Frames(Backbone):\n"
        "    width, ignores_pauses = WIDTH, True\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.linear = nn.Linear(WIDTH, WIDTH)\n"
        "    def front_end(self, clip): return clip.unfold(0, WIDTH, 8000)\n"
        "    def forward(self, features, lengths): return self.linear(features)\n"
    )
    (tmp_path / "swept.yaml").write_text("backbone: !new:swept.Frames")
    (tmp_path / "mine.yaml").write_text("experiments: [original]\nencoders: [swept.yaml]")
    folders = {"manifests": "manifests", "cache_folder": "cache", "output_folder": "results"}
    typed = [f"--{key}={tmp_path / name}" for key, name in folders.items()]
    return [str(tmp_path / "mine.yaml"), *typed, "--number_of_epochs=1", "--precision=fp32"]


def test_a_run_is_done_only_with_its_code_its_data_and_its_model(own_sweep, tmp_path):
    def state():
        return slurpfood("sweep", *own_sweep, "--list").split()[0]

    slurpfood("sweep", *own_sweep)
    helper, (model,) = tmp_path / "swept_helper.py", tmp_path.glob("results/*/*/*/model")
    helper.write_text("WIDTH = 40\n")
    assert state() == "changed"
    helper.write_text("WIDTH = 80  # as it was\n")
    assert state() == "done"
    model.rename(tmp_path / "model")
    assert state() == "changed"
    (tmp_path / "model").rename(model)

    first, second = read_manifest(tmp_path / "manifests/test.csv")["wav"][:2]
    shutil.copy(second, first)
    assert state() == "changed"
    with pytest.raises(InputError, match=r"test\.csv and its audio was"):
        slurpfood("sweep", *own_sweep)


def test_a_sweep_needs_room_for_all_of_its_runs_before_it_starts_one(
    own_sweep, tmp_path, monkeypatch
):
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000_000)  # enough for one
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="GB for the cache, checkpoints and models"):
        slurpfood("sweep", *own_sweep, f"--seeds={list(range(10))}")
    assert not any(tmp_path.glob("results/**/run.json"))


def test_a_sweep_keeps_no_large_checkpoint(own_sweep, monkeypatch):
    monkeypatch.setattr("slurpfood.sweep.run.MOST_CHECKPOINT_BYTES_KEPT", 1000)
    (run,) = Sweep.from_arguments(own_sweep[0], own_sweep[1:]).runs
    run.train()
    assert run.is_done
    assert not any(run.folder.glob("save/*"))


def test_a_sweep_record_with_other_keys_is_refused_by_name(tmp_path):
    (tmp_path / "run.sweep.json").write_text('{"format": 1, "colour": "red"}')
    with pytest.raises(InputError, match=r"run\.sweep\.json"):
        SweepRecord.read(tmp_path / "run")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which cores a job has")
def test_runs_at_once_share_the_job_s_cores_and_not_the_machine_s(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert not list(run_each(print, [], at_once=2))
    assert os.environ["OMP_NUM_THREADS"] == "4"
