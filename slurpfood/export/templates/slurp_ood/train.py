"""Recipe for scenario and intent classification under a shift between training
and test, after Porjazovski, Moisio and Kurimo, "Out-of-distribution
generalisation in spoken language understanding", Interspeech 2024.

A pretrained encoder's frames are pooled into one vector for a linear head.

To run this recipe, do the following:
> python train.py hparams/oov.yaml --data_folder=/path/to/SLURP

Add --loss=topk or --pooling=segmented for the paper's two remedies.
"""

import csv
import logging
import sys
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.augment.augmenter import Augmenter
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.utils.data_utils import batch_pad_right
from speechbrain.utils.distributed import if_main_process, run_on_main
from torch import Tensor

from slurpfood.export.templates.slurp_ood.model import Pooling
from slurpfood.export.templates.slurp_ood.prepare import prepare_slurpfood, read_subsets
from slurpfood.export.templates.utils import read_clip
from slurpfood.models.any_loss import columns_taken
from slurpfood.models.any_pooling import built_pooling, keeps_heads_apart, pooled_width
from slurpfood.models.heads import Heads
from slurpfood.models.labels import Labels
from slurpfood.models.losses import nll_loss, weighted
from slurpfood.models.pooling import normalised
from slurpfood.training.annealing import anneal_after_epoch, anneal_after_step
from slurpfood.training.examples import as_tensor
from slurpfood.training.progress import triangle

logger = logging.getLogger(__name__)


class IntentBrain(sb.Brain):
    """Trains an encoder, a pooling and a linear head for each label."""

    def compute_forward(self, batch: Any, stage: sb.Stage) -> tuple[Tensor, Tensor]:
        """Returns log-probabilities, and the row of the batch that each is for."""
        vectors, rows = self.embed(batch, augment=stage == sb.Stage.TRAIN)
        return self.modules["heads"](vectors), rows

    def embed(self, batch: Any, augment: bool = False) -> tuple[Tensor, Tensor]:
        """Pools each clip's frames. A double-action row has two clips."""
        clips = [clip for row in batch.clips for clip in row]
        wavs, wav_lens = (part.to(self.device) for part in batch_pad_right(clips))
        order = torch.arange(len(clips))

        if augment and self.hparams.wav_augment:
            wavs, wav_lens = self.hparams.wav_augment(wavs, wav_lens)
            order = self.hparams.wav_augment.replicate_labels(order)

        frames, lengths = self.modules.encoder(wavs, wav_lens)

        if augment and self.hparams.fea_augment:
            frames, lens = self.hparams.fea_augment(frames, (lengths / frames.shape[1]).to(frames))
            lengths = (lens * frames.shape[1]).round().long().cpu()
            order = self.hparams.fea_augment.replicate_labels(order)

        if self.hparams.output_norm:
            frames = normalised(frames, lengths)
        vectors = self.modules["pooling"](frames, lengths)
        per_row = len(clips) // len(batch)
        rows = order[::per_row] // per_row
        return vectors.unflatten(0, (-1, per_row)).mean(1), rows

    def compute_objectives(
        self, predictions: tuple[Tensor, Tensor], batch: Any, stage: sb.Stage
    ) -> Tensor:
        """The method's loss in training, and the plain one otherwise."""
        log_probs, rows = predictions
        batch = batch.to(self.device)
        targets = batch.label_encoded[rows]
        if stage != sb.Stage.TRAIN:
            self.answers += zip(batch.id, targets.tolist(), log_probs.argmax(1).tolist())  # noqa: B905
            return nll_loss(log_probs, targets)

        if self.hparams.balance:
            log_probs = weighted(log_probs, batch.balancing_weight[rows].float())
        columns = {name: batch[name][rows] for name in self.hparams.loss_columns}
        compute_cost = getattr(self.modules, "compute_cost", self.hparams.compute_cost)
        loss = compute_cost(log_probs, targets, **columns)
        if self.hparams.head_penalty:
            penalty = self.hparams.heads.penalty()
            loss = loss + self.hparams.head_penalty * penalty
        return loss

    def on_fit_batch_start(self, batch: Any, should_step: bool) -> None:
        """With the triangle schedule, raises the learning rate and then lowers it."""
        if self.hparams.lr_schedule == "triangle" and not self.hparams.lr_annealing:
            epochs_done = self.hparams.epoch_counter.current - 1
            epochs_done += (self.step - 0.5) / self.hparams.steps_per_epoch
            share = triangle(epochs_done / self.hparams.number_of_epochs)
            for group in self.optimizer.param_groups:
                group["lr"] = self.optimizer.defaults["lr"] * share

    def on_fit_batch_end(self, batch: Any, outputs: Any, loss: Tensor, should_step: bool) -> None:
        """Calls a scheduler that counts steps."""
        if should_step:
            anneal_after_step(self.hparams.lr_annealing, self.optimizer, self.optimizer_step)

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        """Gets called at the beginning of each epoch."""
        self.answers: list[tuple[str, int, int]] = []

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: Any = None) -> None:
        """Gets called at the end of an epoch."""
        if stage == sb.Stage.TRAIN:
            self.train_stats = {"loss": stage_loss}
            return

        # A test row that could not be used counts as wrong.
        right = sum(target == answer for _, target, answer in self.answers)
        count = len(self.answers) + (self.unusable_rows if stage == sb.Stage.TEST else 0)
        stats = {"loss": stage_loss, "accuracy": 100 * right / count}

        if stage == sb.Stage.VALID:
            self.hparams.train_logger.log_stats(
                stats_meta={"epoch": epoch, "lr": self.optimizer.param_groups[0]["lr"]},
                train_stats=self.train_stats,
                valid_stats=stats,
            )
            anneal_after_epoch(self.hparams.lr_annealing, self.optimizer, epoch, stage_loss)
            if self.hparams.patience:
                self.hparams.epoch_counter.update_metric(stage_loss)
            self.checkpointer.save_and_keep_only(
                meta=stats, importance_keys=[best_on_dev], keep_recent=True
            )
        else:
            which = "" if self.test_name == "test" else f" ({self.test_name})"
            self.hparams.train_logger.log_stats(
                stats_meta={"Epoch loaded": self.hparams.epoch_counter.current},
                test_stats={name + which: value for name, value in stats.items()},
            )
            if if_main_process():
                self.write_predictions()

    def on_evaluate_start(self, max_key: Any = None, min_key: Any = None) -> None:
        """Loads the best checkpoint."""
        if not self.checkpointer.recover_if_possible(importance_key=best_on_dev):
            raise FileNotFoundError(f"No checkpoint to test in {self.hparams.save_folder}")

    def write_predictions(self) -> None:
        """Writes each test row's label and the model's answer."""
        path = Path(self.hparams.output_folder, f"predictions_{self.test_name}.csv")
        decode = self.hparams.label_encoder.decode_ndim
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["ID", "label", "prediction"])
            writer.writerows([name, *decode(labels)] for name, *labels in self.answers)

    @torch.no_grad()
    def standardise_heads(self, dataset: DynamicItemDataset) -> None:
        """Centres and scales a frozen encoder's vectors, so the heads learn fast."""
        self.modules.eval()
        step = max(len(dataset) // 1000, 1)  # so many rows are enough
        batches = (
            sb.dataio.batch.PaddedBatch([dataset[row]]) for row in range(0, len(dataset), step)
        )
        self.hparams.heads.standardise_for(torch.cat([self.embed(b)[0] for b in batches]))


def best_on_dev(checkpoint: Any) -> tuple[float, float]:
    """Ranks checkpoints by accuracy, and then by loss."""
    return checkpoint.meta.get("accuracy", -1), -checkpoint.meta.get("loss", 0)


def chosen(value: Any, choices: dict[str, Any]) -> Any:
    """The object that a setting is, or that it names."""
    if isinstance(value, str) and value not in choices:
        raise ValueError(f"{value} is not one of {', '.join(choices)}")
    return choices[value] if isinstance(value, str) else value


def dataio_prep(hparams: dict[str, Any]) -> tuple[dict[str, Any], dict[str, int], Labels]:
    """Returns the datasets, how many rows of each cannot be used, and the labels."""
    tables = read_subsets(Path(hparams["csv_folder"]))
    labels = Labels.of_split(hparams["target"], tables, hparams["answers"])
    for problem in labels.problems(tables):
        logger.warning(problem)
    label_encoder = hparams["label_encoder"]
    label_encoder.update_from_iterable(labels.names)
    label_encoder.expect_len(len(labels.names))

    # A loss may name columns, such as the speaker, and gets them as numbers.
    hparams["loss_columns"] = columns_taken(hparams["compute_cost"], list(tables["train"]))

    datasets, unusable_rows = {}, {}
    for name, listed in tables.items():
        listed["label"] = labels.of_rows(listed)
        is_usable = (listed["duration"].astype(float) > 0) & listed["label"].isin(labels.names)
        table = listed[is_usable].copy()
        unusable_rows[name] = len(listed) - len(table)
        table["wavs"] = table.filter(["wav", "wav_2"]).to_numpy().tolist()
        keys = ["id", "clips", "label_encoded"]
        if name == "train":
            keys += ["balancing_weight", *hparams["loss_columns"]]
            table["balancing_weight"] = labels.balanced_weights(table)
            for column in hparams["loss_columns"]:
                table[column] = as_tensor(table[column]).numpy()

        dataset = DynamicItemDataset(table.set_index("ID", drop=False).to_dict("index"))
        dataset.add_dynamic_item(lambda wavs: list(map(read_clip, wavs)), "wavs", "clips")
        dataset.add_dynamic_item(label_encoder.encode_label, "label", "label_encoded")
        dataset.set_output_keys(keys)
        datasets[name] = dataset
    return datasets, unusable_rows, labels


def build_model(hparams: dict[str, Any], labels: Labels) -> None:
    """Adds the modules whose sizes depend on the encoder and on the labels."""
    width = hparams["encoder"].width
    pooling = chosen(hparams["pooling"], hparams["poolings"])
    pooling = built_pooling(pooling, width, len(labels.classes))
    width = pooled_width(pooling, width)
    apart = keeps_heads_apart(pooling, width, len(labels.classes))
    hparams["heads"] = Heads(width, labels, apart=apart)
    parts = {"pooling": Pooling(pooling), "heads": hparams["heads"]}
    if isinstance(hparams["compute_cost"], torch.nn.Module):
        parts["compute_cost"] = hparams["compute_cost"]
    hparams["modules"].update(parts)
    for name, part in parts.items():
        if part.state_dict():
            hparams["checkpointer"].add_recoverable(name, part)
    if hasattr(hparams["lr_annealing"], "_speechbrain_saver"):
        hparams["checkpointer"].add_recoverable("lr_annealing", hparams["lr_annealing"])


if __name__ == "__main__":
    # Load hyperparameters file with command-line overrides
    hparams_file, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    with open(hparams_file, encoding="utf-8") as fin:  # noqa: PTH123
        hparams = load_hyperpyyaml(fin, overrides)

    # Create ddp_group with the right communication protocol
    sb.utils.distributed.ddp_init_group(run_opts)

    sb.create_experiment_directory(
        experiment_directory=hparams["output_folder"],
        hyperparams_to_save=hparams_file,
        overrides=overrides,
    )

    run_on_main(
        prepare_slurpfood,
        kwargs={
            "data_folder": hparams["data_folder"],
            "save_folder": hparams["csv_folder"],
            "split": hparams["split"],
            "lists": hparams["lists"],
            "lists_folder": hparams["lists_folder"],
            "split_seed": hparams["split_seed"],
            "max_pairs": hparams["max_pairs"],
            "manifests": hparams["manifests"],
            "target": hparams["target"],
            "held_out_column": hparams["hold_out"],
            "skip_prep": hparams["skip_prep"],
        },
    )

    hparams["compute_cost"] = chosen(hparams["loss"], hparams["losses"])
    datasets, unusable_rows, labels = dataio_prep(hparams)
    run_on_main(hparams["label_encoder"].save, [Path(hparams["save_folder"], "label_encoder.txt")])
    build_model(hparams, labels)
    for key in ("wav_augment", "fea_augment"):
        if not isinstance(hparams[key], Augmenter | None):
            hparams[key] = Augmenter(augmentations=[hparams[key]])

    brain = IntentBrain(
        modules=hparams["modules"],
        opt_class=hparams["opt_class"],
        hparams=hparams,
        run_opts=run_opts,
        checkpointer=hparams["checkpointer"],
    )
    if hparams["encoder"].is_frozen:
        brain.standardise_heads(datasets["train"])

    train_loader = brain.make_dataloader(
        datasets["train"], sb.Stage.TRAIN, **hparams["train_dataloader_opts"]
    )
    brain.hparams.steps_per_epoch = len(train_loader)
    brain.fit(
        hparams["epoch_counter"],
        train_loader,
        datasets["dev"],
        valid_loader_kwargs=hparams["test_dataloader_opts"],
    )

    for name in datasets:
        if name.startswith(hparams["score_on"]):
            brain.test_name, brain.unusable_rows = name, unusable_rows[name]
            brain.evaluate(datasets[name], test_loader_kwargs=hparams["test_dataloader_opts"])
