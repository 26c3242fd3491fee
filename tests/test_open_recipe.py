"""A researcher's own parts, named in YAML: trained, resumed, shared out, saved and used."""

import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from speechbrain.nnet import schedulers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from slurpfood.audio import load_audio
from slurpfood.config.launch import launch
from slurpfood.models.intent import IntentModel
from slurpfood.paths import RECIPES, ROOT, shipped
from slurpfood.training import annealing
from slurpfood.training.brain import ResumableBrain
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.prepare import prepare_split

PARTS = """
import torch
from torch import nn


class Recurrent(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gru, self.dropout = nn.GRU(width, 6, batch_first=True), nn.Dropout(0.2)

    def forward(self, frames, lengths):
        return self.gru(self.dropout(frames))[0].mean(1)


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.seen = nn.Parameter(torch.ones(())), {}

    def forward(self, log_probabilities, targets, speaker):
        for own in speaker.tolist():
            self.seen[own] = self.seen.get(own, 0) + 1
        weights = torch.tensor([self.seen[own] ** -0.5 for own in speaker.tolist()])
        losses = nn.functional.nll_loss(log_probabilities, targets, reduction="none")
        return (weights * losses).mean() * self.scale.square()


def unreduced(log_probabilities, targets):
    return -log_probabilities[:, 0]


def of_accents(log_probabilities, targets, accent): ...
"""

EVERYTHING = """
loss: !new:own_parts.Remembering
pooling: !new:own_parts.Recurrent [!ref <backbone.width>]
lr_annealing: !new:speechbrain.nnet.schedulers.NoamScheduler {lr_initial: 0.01, n_warmup_steps: 3}
wav_augment: !new:speechbrain.augment.augmenter.Augmenter
    concat_original: true
    min_augmentations: 2
    augment_prob: 0.7
    augmentations:
        - !new:speechbrain.augment.time_domain.AddNoise {csv_file: NOISES, snr_low: 5, snr_high: 9}
        - !new:speechbrain.augment.time_domain.SpeedPerturb [16000]
fea_augment: !new:speechbrain.augment.freq_domain.SpectrogramDrop
train_logger: !new:speechbrain.utils.train_logger.TensorboardLogger [!ref <output_folder>/board]
"""


@pytest.fixture(scope="module")
def home(tiny_source, tmp_path_factory):
    """A folder with small manifests, noises and the user's module."""
    home = tmp_path_factory.mktemp("home")
    prepare_split("original", shipped("corpora/quickstart"), home / "manifests")
    (home / "manifests/split.json").unlink()
    for name, size in {"train": 12, "dev": 5, "test": 5}.items():
        table = read_manifest(path := home / f"manifests/{name}.csv")
        table = table[table["scenario"].isin(sorted(set(table["scenario"]))[:2])]
        write_manifest(table.sample(size, random_state=0), path)
    lines = ["ID,duration,wav,wav_format,wav_opts"]
    for number in range(5):
        noise = np.random.default_rng(number).normal(0, 0.1, 8000)
        soundfile.write(home / f"{number}.wav", noise, 16_000)
        lines.append(f"{number},0.5,{home}/{number}.wav,wav,")
    (home / "noises.csv").write_text("\n".join(lines))
    (home / "own_parts.py").write_text(PARTS)
    (home / "start.yaml").write_text(
        f"recipe: slurp_ood\nmanifests: {home}/manifests\ncache_folder: {home}/cache\n"
        f"encoder: whisper\nencoder_source: {tiny_source('whisper')}\ncode_folder: {home}\n"
        "number_of_epochs: 2\nbatch_size: 4\ndevice: cpu\nprecision: fp32\n"
    )
    return home


@pytest.fixture
def arguments(home, tmp_path):
    def make(yaml, *typed, name="run"):
        text = (home / "start.yaml").read_text() + yaml.replace("NOISES", f"{home}/noises.csv")
        (tmp_path / "mine.yaml").write_text(text)
        return [str(tmp_path / "mine.yaml"), f"--output_folder={tmp_path / name}", *typed]

    return make


@pytest.fixture
def train(arguments, tmp_path):
    def run(yaml, *typed, name="run"):
        launch(arguments(yaml, *typed, name=name))
        return tmp_path / name

    return run


def last_state(folder):
    return torch.load(max(folder.glob("save/*.pt")))


def stop_after(monkeypatch, steps):
    original = ResumableBrain.optimizers_step

    def step(brain):
        original(brain)
        if brain.optimizer_step == steps:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(ResumableBrain, "optimizers_step", step)


@pytest.mark.parametrize("frozen", ["0", "all"])
def test_own_parts_are_trained_resumed_logged_and_saved(train, home, monkeypatch, frozen):
    unbroken = train(EVERYTHING, f"--frozen_layers={frozen}", name="unbroken")
    stop_after(monkeypatch, 2)
    with pytest.raises(SystemExit, match="143"):
        train(EVERYTHING, f"--frozen_layers={frozen}")
    early = last_state(unbroken.with_name("run"))["weights"]
    folder = train(EVERYTHING, f"--frozen_layers={frozen}")
    state = last_state(folder)
    torch.testing.assert_close(state["weights"], last_state(unbroken)["weights"], atol=0, rtol=0)
    assert not torch.equal(*(own["pooling.gru.weight_hh_l0"] for own in (early, state["weights"])))
    assert state["recoverables"][0]["loss"]["weights"]["scale"] < 1
    assert sum(state["recoverables"][0]["loss"]["values"]["seen"].values()) > 24

    board = EventAccumulator(str(folder / "board")).Reload()
    history = json.loads((folder / "results.json").read_text())["history"]
    logged = [event.value for event in board.Scalars("loss/valid")]
    assert logged == pytest.approx([epoch["dev_loss"] for epoch in history])
    assert [event.value for event in board.Scalars("lr")] == pytest.approx([0.01, 0.01 / 2**0.5])

    clips = [load_audio(path) for path in read_manifest(home / "manifests/test.csv")["wav"]]
    confidences = IntentModel.load(folder / "model").log_probabilities(clips).exp().amax(1)
    written = pd.read_csv(folder / "predictions_test.csv")["confidence"]
    assert confidences.tolist() == pytest.approx(list(written), abs=1e-4)


def test_two_processes_train_own_parts_and_go_on_exactly(arguments, tmp_path):
    def torchrun(name, epochs):
        typed = arguments(EVERYTHING, f"--number_of_epochs={epochs}", name=name)
        starter = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
        subprocess.run([*starter, "--nproc_per_node=2", ROOT / "train.py", *typed], check=True)
        return last_state(tmp_path / name)

    torchrun("broken", 1)
    resumed, unbroken = torchrun("broken", 2), torchrun("unbroken", 2)
    torch.testing.assert_close(resumed["weights"], unbroken["weights"], atol=0, rtol=0)
    first, second = (own["loss"] for own in resumed["recoverables"])
    assert first["weights"] == second["weights"]
    assert first["values"]["seen"] != second["values"]["seen"]


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("loss: topk", "loss: !name:slurpfood.models.losses.top_k_loss {k: 2}"),
        ("loss: nll", "loss: !name:speechbrain.nnet.losses.nll_loss"),
        ("pooling: segmented", "pooling: !new:slurpfood.models.pooling.SegmentedPooling [120]"),
        ("pooling: attentive", "pooling: !name:slurpfood.models.pooling.AttentivePooling"),
    ],
)
def test_a_word_names_what_a_user_could_write(train, word, written):
    states = [last_state(train(yaml, name=str(n))) for n, yaml in enumerate([word, written])]
    torch.testing.assert_close(states[0]["weights"], states[1]["weights"])


def test_speechbrains_pooling_trains_into_a_folder_named_after_it(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch(arguments("pooling: !new:speechbrain.nnet.pooling.StatisticsPooling")[:1])
    model = IntentModel.load("results/mine/whisper_nll_StatisticsPooling/1234/model")
    assert model.heads.linear.in_features == 2 * model.backbone.width


HOOKS = """
class Watching(IntentBrain):
    def on_stage_start(self, stage, epoch=None):
        print("start", stage.name, epoch, self.hparams.greeting)

    def on_stage_end(self, stage, stage_loss, epoch=None):
        print("end", stage.name, epoch, stage_loss > 0)

    def on_fit_batch_start(self, batch, should_step):
        print("batch", len(batch.table), should_step)

    def on_fit_batch_end(self, batch, outputs, loss, should_step):
        print("done", len(outputs))

    def on_evaluate_start(self, max_key=None, min_key=None):
        super().on_evaluate_start()
        print("evaluate")


def main("""


def test_a_copied_script_gets_every_hook_and_its_own_key(train, tmp_path, capsys):
    recipe = (RECIPES / "slurp_ood/train.py").read_text()
    copy = recipe.replace("\ndef main(", HOOKS).replace("= IntentBrain(", "= Watching(")
    (tmp_path / "my_train.py").write_text(copy)
    typed = ["--number_of_epochs=1", "--batch_size=8", "--grad_accumulation_factor=2"]
    train("script: my_train.py", "--greeting=hi", *typed)
    assert capsys.readouterr().out.splitlines()[:-1] == [
        *("start TRAIN 1 hi", "batch 8 False", "done 8", "batch 4 True", "done 4"),
        *("end TRAIN 1 True", "start VALID 1 hi", "end VALID 1 True"),
        *("evaluate", "start TEST None hi", "end TEST None True"),
    ]
    with pytest.raises(InputError, match="Did you mean 'greeting'"):
        train("script: my_train.py", "--greting=hi")
    with pytest.raises(InputError, match="'greeting' is not a setting"):
        train("", "--greeting=hi")


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("loss: !name:own_parts.Remembering", "write !new:"),
        ("loss: !name:own_parts.of_accents", "may name columns of train.csv .*accent"),
        ("loss: !name:own_parts.unreduced", "a tensor of one number"),
        ("pooling: !new:torch.nn.Tanh", "pooling must turn frames"),
        ("lr_annealing: !name:torch.optim.lr_scheduler.StepLR", "lr_annealing must be made with"),
        ("lr_annealing: newbob", "must be null, or an object"),
        ("wav_augment: !name:torch.tanh", "wav_augment must be"),
    ],
)
def test_a_part_that_cannot_work_is_refused_by_name(train, yaml, message):
    with pytest.raises(SystemExit, match=message):
        train(yaml)


@pytest.mark.parametrize(
    "make",
    [
        lambda: schedulers.NewBobScheduler(1.0),
        lambda: schedulers.LinearScheduler(1.0, 0.1, 5),
        lambda: schedulers.StepScheduler(1.0, decay_drop=1),
        lambda: schedulers.ReduceLROnPlateau(patience=0, dont_halve_until_epoch=1),
        lambda: schedulers.CyclicLRScheduler(0.1, 0.2),
        lambda: schedulers.LinearWarmupScheduler(0.5, 2, 10),
        lambda: schedulers.CyclicCosineScheduler(2, 0.5, 10),
        lambda: schedulers.WarmCoolDecayLRSchedule(0.5, 1, 1, 10),
        lambda: schedulers.TriStageLRSchedule(0.5, 1, 1, 5, 10),
    ],
)
def test_each_kind_of_speechbrains_schedulers_moves_the_learning_rate(make):
    scheduler, optimizer = make(), torch.optim.SGD([torch.zeros(1)], lr=1.0)
    annealing.check_scheduler(scheduler)
    for epoch in (1, 2, 3):
        annealing.anneal_after_step(scheduler, optimizer, epoch)
        annealing.anneal_after_epoch(scheduler, optimizer, epoch, dev_loss=float(epoch))
    assert 0 < optimizer.param_groups[0]["lr"] < 1
