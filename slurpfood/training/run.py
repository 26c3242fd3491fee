"""A run from its data to its results. A recipe brings the data, the model and the Brain."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

from slurpfood.config.experiment import Experiment
from slurpfood.models.folder import check_replaceable
from slurpfood.models.intent import IntentModel
from slurpfood.runs.disk import check_space
from slurpfood.runs.fingerprint import fingerprint, takes_more_epochs
from slurpfood.runs.folder import MODEL, SAVE, claim, logged, run_folder
from slurpfood.runs.predictions import Scored
from slurpfood.runtime.folder import INDEX
from slurpfood.training import processes, results, space
from slurpfood.training.annealing import check_scheduler
from slurpfood.training.brain import ResumableBrain
from slurpfood.training.checkpoints import Checkpoints
from slurpfood.training.data import Data
from slurpfood.training.datasets import Datasets
from slurpfood.training.examples import Examples
from slurpfood.training.rejection import fit_rejection
from slurpfood.training.scoring import Scores
from slurpfood.training.screening import Screening
from slurpfood_prep import unusable
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import with_durations
from slurpfood_prep.split_folder import write_split

logger = logging.getLogger(__name__)

ROWS_WHEN_DEBUGGING = 50


class Run:
    """One experiment's data and output folder, in one process of however many there are."""

    def __init__(
        self,
        experiment: Experiment,
        hparams: dict[str, Any],
        run_opts: dict[str, Any],
        data: Data,
        model: IntentModel,
        datasets: Callable[..., Any] = Datasets,
    ) -> None:
        self.experiment, self.hparams, self.run_opts = experiment, hparams, run_opts
        self.split, self.description, self.model = data.split, data.description, model
        self.folder = run_folder(hparams, run_opts)
        self.checkpoints = Checkpoints(self.folder / SAVE)
        self.screening = Screening(self.split, self.description, not hparams["manifests"])
        self.wrong_labels = list(model.label_space.problems(self.split))
        if run_opts.get("debug"):
            self.split = {name: rows[:ROWS_WHEN_DEBUGGING] for name, rows in self.split.items()}
        model.to(run_opts["device"])
        if hparams.get("name_prior"):
            model.backbone.embed_texts(model.labels[:1])  # an encoder that reads no text fails now
        check_scheduler(hparams.get("lr_annealing"))
        self.sources = hparams["sources"](self.split, model.backbone, hparams)
        self._datasets = datasets(self.split, self.sources, model, hparams)

    @property
    def test_sets(self) -> list[str]:
        """With `score_on: dev` there are none, and dev is scored."""
        return [name for name in self.split if name not in ("train", "dev")] or ["dev"]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Check the data, and hold the output folder unless it has another run's work."""
        self._check_data()
        if not processes.is_main():
            yield
            return
        identity = fingerprint(self.experiment, self.split, self.sources, self.model)
        with claim(self.folder, identity), logged(self.folder):
            yield

    def has_work(self) -> bool:
        """Whether anything is left to do. Work that would fail, as on a full disk, is refused."""
        return processes.gathered(processes.is_main() and self._has_work())[0]

    def dataio_prep(self) -> dict[str, Examples]:
        """Each subset by name, once the front end has heard it."""
        self._encode()
        self._record_inputs()
        return self._datasets.built(self.screening.usable(self.split))

    def save(
        self, brain: ResumableBrain, datasets: Mapping[str, Examples], scores: Mapping[str, Scores]
    ) -> None:
        """Write the model, and the predictions and results of each set that has `scores`."""
        self.model.rejection = rejection = fit_rejection(self.model, datasets)
        if not processes.is_main():
            return
        by_row = {
            name: Scored(
                datasets[name].table["ID"],
                own.log_probabilities,
                rejection.accepts(own.judged) if rejection else None,
                datasets[name].texts(),
                own.entities,
            )
            for name, own in scores.items()
        }
        counted, about = self.screening.counted(self.split), self._about(brain)
        results.write_results(self.folder, self.model, counted, by_row, brain.progress, about)
        if not brain.test_only:
            self.checkpoints.tidy(self._can_go_on(brain))

    def announce(self) -> None:
        if processes.is_main():
            results.announce(self.folder)

    def _check_data(self) -> None:
        """Look at rows and headers, which is quick. If any is wrong, look at everything."""
        checked = {name: with_durations(table) for name, table in self.split.items()}
        self.split = {name: table for name, (table, _) in checked.items()}
        unreadable = self._excuse([line for name in self._heard() for line in checked[name][1]])
        wrong_rows = [*self.wrong_labels, *self.screening.leaks(self.split)]
        if wrong_rows or unreadable:
            _refuse([*wrong_rows, *self._excuse(self._fill(only_check=True))])
        self.screening.require_rows(self.split)

    def _has_work(self) -> bool:
        epochs = self.hparams["number_of_epochs"]
        if results.is_finished(self.folder, epochs):
            logger.info("This run is already finished.")
            return False
        check_replaceable(self.folder / MODEL)
        trained = len((results.earlier_results(self.folder) or {}).get("history", []))
        if trained > epochs:
            raise InputError(f"{self.folder} holds a run of more than {epochs} epochs")
        if self.run_opts.get("test_only"):
            self._protect_the_model(trained)
        elif trained and not self.checkpoints.bytes_held():
            logger.info("No checkpoint is left, so training starts from the first epoch")
        self._check_space()
        return True

    def _protect_the_model(self, trained: int) -> None:
        """Scoring saves a model, which must not be an earlier one than the folder has."""
        if trained:
            state = self.checkpoints.newest()
            is_behind = not state or len(state["progress"]["history"]) < trained
        else:
            has_model = (self.folder / MODEL / INDEX).exists()
            is_behind = has_model and self.checkpoints.last_is_damaged()
        if is_behind:
            raise InputError(
                f"The latest checkpoint of {self.folder} is damaged or gone, so its model and "
                "results are left as they are. Without --test_only, what is lost is trained again."
            )

    def _check_space(self) -> None:
        wanted = space.keys_by_front_end(self.screening.usable(self.split), self.sources)
        saved = space.CHECKPOINTS_AT_ONCE * space.checkpoint_bytes(self.model)
        saved = 0 if self.run_opts.get("test_only") else saved - self.checkpoints.bytes_held()
        output = max(saved, 0) + space.model_bytes(self.model)
        check_space(space.cache_growth(wanted), self.folder, output)

    def _encode(self) -> None:
        """Some damage shows only in decoding. It is never cached, so a resumed run finds it too."""
        while problems := self._fill():
            _refuse(self._excuse(problems))
            self.screening.require_rows(self.split)

    def _fill(self, only_check: bool = False) -> list[str]:
        rank, count = processes.place()
        wanted = space.keys_by_front_end(self.screening.usable(self.split), self.sources)
        own: list[str] = []
        for front_end, keys in wanted.items():
            own += front_end.try_to_fill(keys[rank::count], only_check or bool(own))
        return list(dict.fromkeys(chain(*processes.gathered(own))))

    def _heard(self) -> list[str]:
        return [name for name, source in self.sources.items() if source.kind == "audio"]

    def _excuse(self, problems: list[str]) -> list[str]:
        return self.screening.excuse(self.split, self._heard(), problems)

    def _record_inputs(self) -> None:
        split, rows = self.screening.counted(self.split), self.screening.rows
        if processes.is_main():
            named = {unusable.KEY: rows} if rows else {}
            write_split(split, self.folder / "manifests", self._split_description() | named)
            self.experiment.save(self.folder)
            unusable.log_unusable(rows)
        sizes = ", ".join(f"{name} {len(table)}" for name, table in split.items())
        where = "{precision} on {device}".format(**self.run_opts)
        logger.info(
            "%s: %s; %d labels; %s", self.experiment.name, sizes, len(self.model.labels), where
        )

    def _can_go_on(self, brain: ResumableBrain) -> bool:
        """Whether a larger `number_of_epochs` would train on from here."""
        can_grow = takes_more_epochs(self.experiment)
        epochs = brain.progress.epoch if can_grow else self.hparams["number_of_epochs"]
        return not brain.progress.is_over(epochs, self.hparams["patience"])

    def _split_description(self) -> dict[str, Any]:
        return {key: value for key, value in self.description.items() if key != unusable.KEY}

    def _about(self, brain: ResumableBrain) -> Mapping[str, Any]:
        settings = self.experiment.settings | {"precision": brain.precision}
        if brain.test_only:  # so that these results do not pass for those of the whole run
            settings["number_of_epochs"] = len(brain.progress.history)
        return {
            "recipe": self.experiment.recipe,
            "experiment": self.experiment.name,
            "split": self._split_description(),
            unusable.KEY: self.screening.rows,
            "inputs": {name: source.kind for name, source in self.sources.items()},
            "settings": settings,
        }


def _refuse(problems: list[str]) -> None:
    refuse("Nothing was trained. Mend these first", problems)
