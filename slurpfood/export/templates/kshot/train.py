"""Recipe for intent recognition from k recordings by each of S speakers, after
"On Spoken Language Understanding Systems for Low Resourced Languages".

A frozen recogniser turns each recording into phones. For each cell of the grid
of S by k, a new CNN-LSTM learns from those, and is tested on other speakers.

To run this recipe, do the following:
> python train.py hparams/kshot_fsc.yaml --data_folder=/path/to/FSC
"""

import itertools
import logging
import math
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.utils import checkpoints
from torch import Tensor
from tqdm import tqdm

from slurpfood.encoders.phones.backbone import NOTHING_HEARD
from slurpfood.export.templates.kshot.prepare import prepare_kshot
from slurpfood.export.templates.utils import read_clip, read_table
from slurpfood.kshot.draws import Draw, recordings_of, why_empty
from slurpfood.kshot.phone_units import PhoneUnits

logger = logging.getLogger(__name__)


class PhoneBrain(sb.Brain):
    """Trains the CNN-LSTM on one draw."""

    def compute_forward(self, batch: Any, stage: sb.Stage) -> Tensor:
        """Scores each intent, from a padded batch of phone strings."""
        strings, lens = batch.phones
        return self.modules["network"](strings, (lens * strings.shape[1]).round().long())

    def compute_objectives(self, logits: Tensor, batch: Any, stage: sb.Stage) -> Tensor:
        """Computes the cross-entropy, and counts the right answers in a test."""
        targets = batch.intent_encoded.to(self.device)
        if stage == sb.Stage.TEST:
            self.is_right += (logits.argmax(1) == targets).tolist()
        return self.hparams.compute_cost(logits, targets)

    def on_fit_batch_start(self, batch: Any, should_step: bool) -> None:
        """Lowers the learning rate in a straight line to zero."""
        lr = self.hparams.lr * (1 - self.optimizer_step / self.hparams.steps)
        self.optimizer.param_groups[0]["lr"] = lr

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        """Gets called at the beginning of each epoch."""
        self.is_right: list[bool] = []


@checkpoints.register_checkpoint_hooks
class Accuracies(dict):
    """The accuracy of each finished draw, so that a stopped grid can go on."""

    def table(self) -> pd.DataFrame:
        rows = [(*draw, accuracy) for draw, accuracy in sorted(self.items())]
        return pd.DataFrame(rows, columns=[*Draw._fields, "accuracy"])

    @checkpoints.mark_as_saver
    def save(self, path: Path) -> None:
        self.table().to_csv(path, index=False)

    @checkpoints.mark_as_loader
    def load(self, path: Path, end_of_epoch: bool) -> None:
        for *draw, accuracy in pd.read_csv(path).itertuples(index=False):
            self[Draw(*draw)] = accuracy


def plan_draws(hparams: dict[str, Any], train: pd.DataFrame) -> dict[Draw, pd.DataFrame]:
    """Returns the training rows of each draw that the corpus can fill."""
    draws = {}
    for cell in itertools.product(hparams["speakers"], hparams["shots"]):
        if reason := why_empty(train, *cell):
            logger.warning("S=%d, k=%d is left empty. There are too few %s", *cell, reason)
            continue
        for repeat in range(hparams["repeats"]):
            draw = Draw(*cell, repeat)
            draws[draw] = recordings_of(draw, train, hparams["seed"])
    if not draws:
        raise ValueError("The corpus can fill no cell of the grid")
    return draws


@torch.no_grad()
def transcribe(recogniser: Any, wavs: list[str], device: str) -> dict[str, Tensor]:
    """Returns the phones of each recording."""
    phones = {}
    for wav in tqdm(wavs, desc="Phones"):
        (string,) = recogniser.transcribe([read_clip(wav).to(device)])
        phones[wav] = string.cpu() if len(string) else torch.tensor([NOTHING_HEARD])
    return phones


def run_draw(
    hparams: dict[str, Any],
    run_opts: Any,
    train: pd.DataFrame,
    test: pd.DataFrame,
    phones: dict[str, Tensor],
) -> float:
    """Trains a new network on `train`, and returns its accuracy on `test`."""
    symbol_count = hparams["recogniser"].symbol_count
    if hparams["phone_units"]:
        units = PhoneUnits([phones[wav] for wav in train["wav"]], hparams["phone_units"])
        phones, symbol_count = {wav: units(phones[wav]) for wav in phones}, len(units)
    label_encoder = hparams["label_encoder"]

    datasets = []
    for table in (train, test):
        dataset = DynamicItemDataset(table.set_index("ID").to_dict("index"))
        dataset.add_dynamic_item(lambda wav: phones[wav], "wav", "phones")
        dataset.add_dynamic_item(label_encoder.encode_label, "intent", "intent_encoded")
        dataset.set_output_keys(["phones", "intent_encoded"])
        datasets.append(dataset)

    # Batches are of one size, and a small draw gets more epochs.
    batches = math.ceil(len(train) / hparams["batch_size"])
    epochs = max(hparams["number_of_epochs"], math.ceil(hparams["least_steps"] / batches))
    network = hparams["network"](symbol_count=symbol_count, intent_count=len(label_encoder))
    brain = PhoneBrain(
        modules={"network": network},
        opt_class=hparams["opt_class"],
        hparams={**hparams, "steps": epochs * batches},
        run_opts=run_opts,
    )
    options = {"batch_size": math.ceil(len(train) / batches), "shuffle": True}
    brain.fit(range(1, epochs + 1), datasets[0], progressbar=False, train_loader_kwargs=options)
    brain.evaluate(
        datasets[1], progressbar=False, test_loader_kwargs=hparams["test_dataloader_opts"]
    )
    return 100 * sum(brain.is_right) / len(brain.is_right)


if __name__ == "__main__":
    # Load hyperparameters file with command-line overrides
    hparams_file, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    with open(hparams_file, encoding="utf-8") as fin:  # noqa: PTH123
        hparams = load_hyperpyyaml(fin, overrides)
    if run_opts["test_only"] or sb.utils.distributed.get_rank() is not None:
        raise ValueError("A grid trains each network in one process, and keeps none")

    sb.create_experiment_directory(
        experiment_directory=hparams["output_folder"],
        hyperparams_to_save=hparams_file,
        overrides=overrides,
    )

    prepare_kshot(
        data_folder=hparams["data_folder"],
        save_folder=hparams["csv_folder"],
        corpus=hparams["corpus"],
        intents=hparams["intents"],
        test_speakers=hparams["test_speakers"],
        dev_speakers=hparams["dev_speakers"],
        skip_prep=hparams["skip_prep"],
    )
    train, test = (
        read_table(Path(hparams["csv_folder"], name)) for name in ("train.csv", "test.csv")
    )
    hparams["label_encoder"].update_from_iterable(sorted(set(train["intent"])))
    hparams["label_encoder"].expect_len(train["intent"].nunique())

    accuracies = Accuracies()
    hparams["checkpointer"].add_recoverable("accuracies", accuracies)
    hparams["checkpointer"].recover_if_possible()
    draws = {d: rows for d, rows in plan_draws(hparams, train).items() if d not in accuracies}

    device = run_opts["device"] or sb.utils.distributed.infer_device()
    wavs = pd.concat([*draws.values(), test])["wav"].unique().tolist() if draws else []
    phones = transcribe(hparams["recogniser"].to(device), wavs, device)

    for draw, rows in draws.items():
        sb.utils.seed_everything(hparams["seed"] + draw.repeat, verbose=False)
        accuracies[draw] = run_draw(hparams, run_opts, rows, test, phones)
        hparams["train_logger"].log_stats(
            stats_meta=draw._asdict(), test_stats={"accuracy": accuracies[draw]}
        )
        hparams["checkpointer"].save_and_keep_only(name=str(len(accuracies)))

    accuracies.save(Path(hparams["output_folder"], "grid.csv"))
    means = accuracies.table().pivot_table("accuracy", "speakers", "shots")
    logger.info("Mean accuracy:\n%s", means.round(1))
