"""A saved model on labelled recordings, clean and in noise, written as a run for the report."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood.audio import load_audio
from slurpfood.console import progress_bar
from slurpfood.evaluation import labelled
from slurpfood.evaluation.noise import CLEAN, Noise
from slurpfood.inference import Recogniser
from slurpfood.runs.fingerprint import table_digest
from slurpfood.runs.folder import MANIFEST, MODEL, claim
from slurpfood.runs.identity import Fingerprint
from slurpfood.runs.predictions import PREDICTED_ENTITIES, scores_of, with_heads
from slurpfood.runs.provenance import provenance
from slurpfood.runs.slu_f1 import as_scored
from slurpfood.runs.writer import writing_tests
from slurpfood.runtime.answer import Answer
from slurpfood.runtime.folder import INDEX
from slurpfood.statistics import NO_ANSWER
from slurpfood_prep.digest import content_digest
from slurpfood_prep.entities import ENTITIES, check_entities, from_json, has_entities
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import write_manifest

logger = logging.getLogger(__name__)

LABELS_SHOWN = 8
TELLING_NOTHING = (MODEL, "manifests", CLEAN)  # names that every run has
SEED_FOLDER = re.compile(r"(seed_)?\d+")


@dataclass
class Evaluation:
    """The model in the folder `model`, on the `rows` that were read from `data`."""

    model: Path
    data: Path
    rows: pd.DataFrame
    noise: Noise
    target: str = ""

    def __post_init__(self) -> None:
        self.recogniser = Recogniser(self.model)
        space = self.recogniser.label_space
        self.target = self.target or (
            space.target if space and not self.data.is_dir() else labelled.FOLDER_LABEL
        )
        self.labels = labelled.labels_of(self.rows, self.target, self.data)
        if has_entities(self.rows):
            check_entities({str(self.data): self.rows})
        own = self.recogniser.labels
        # The data's spelling is kept, so that every model meets the same test set.
        self.spelling = labelled.respellings(own, set(self.labels) - set(own))
        self.spelling |= {name: name for name in set(self.labels) & set(own)}
        self.known = self.labels.isin(self.spelling.values())
        if not self.known.any():
            raise InputError(
                f"{self.data}: none of its labels ({_some(self.labels)}) is one of those of "
                f"{self.model} ({_some(pd.Series(own))})"
            )

    def write(self, output_folder: Path, system: str | None, seed: int | None) -> dict[str, Any]:
        """Answer every row, write the run and return its results.

        Models with one `system` name are pooled only if each is given a `seed`.
        """
        with claim(output_folder, self._fingerprint()) as folder:
            if not self.known.all():
                logger.info(
                    "%d recordings have a label that the model lacks, and should be refused: %s",
                    *((~self.known).sum(), _some(self.labels[~self.known])),
                )
            tables = {test: self._table(answers) for test, answers in self._answers().items()}
            tests = {test: scores_of(self.rows, table) for test, table in tables.items()}
            for test in self.noise.snr_db:
                tests[test]["noise"] = self.noise.about(test)
            results = {
                "tests": tests,
                "system": system or _name(self.model.resolve()),
                "experiment": _name(self.data.resolve()),
                "target": self.target,
                "model": str(self.model.resolve()),
                "data": str(self.data.resolve()),
                "settings": {"seed": seed},
                **provenance(),
            }
            write_manifest(self.rows, folder / MANIFEST.format(CLEAN))
            with writing_tests(folder, tables, results):
                return results

    def _fingerprint(self) -> Fingerprint:
        rows = table_digest(self.rows)
        return Fingerprint(
            front_end=content_digest(self.model / INDEX),  # it holds the weights' checksums
            subsets={CLEAN: rows} | dict.fromkeys(self.noise.snr_db, rows + self.noise.digest),
        )

    def _answers(self) -> dict[str, list[Answer]]:
        """By test. Once a recording turns out to be damaged, the rest are only checked."""
        answers: dict[str, list[Answer]] = {test: [] for test in (CLEAN, *self.noise.snr_db)}
        problems = []
        for wav in progress_bar(self.rows["wav"], desc="Evaluating", unit="clip"):
            try:
                clip = load_audio(wav)
            except InputError as error:
                problems.append(str(error))
            if not problems:
                clips = [clip, *self.noise.copies(clip)]
                for test, answer in zip(
                    answers, self.recogniser.recognise_clips(clips), strict=True
                ):
                    answers[test].append(answer)
        refuse(f"{self.data}: mend or remove these recordings", problems)
        return answers

    def _table(self, answers: list[Answer]) -> pd.DataFrame:
        guesses = [answer.best_guess for answer in answers]
        table = self.rows[["ID"]].assign(
            label=self.labels,
            prediction=[self.spelling[guess] if guess else NO_ANSWER for guess in guesses],
            confidence=[round(answer.confidence, 6) for answer in answers],
            accepted=[answer.intent is not None for answer in answers],
            known=self.known,
        )
        if has_entities(self.rows) and answers[0].slots is not None:
            found = [as_scored(from_json(answer.slots or {})) for answer in answers]
            table = table.assign(**{ENTITIES: self.rows[ENTITIES], PREDICTED_ENTITIES: found})
        if space := self.recogniser.label_space:
            parts = {self.spelling[name]: own for name, own in space.answers.items()}
            return with_heads(table, list(space.classes), parts)
        return table


def _name(path: Path) -> str:
    """The last part of a path that says what it holds.

    >>> _name(Path("results/coffee/model")), _name(Path("results/coffee/manifests/test.csv"))
    ('coffee', 'coffee')
    >>> _name(Path("results/coffee/whisper_nll_mean/1234/model"))
    'whisper_nll_mean'
    """
    parts = [*path.parent.parts, path.name if path.is_dir() else path.stem]
    if path.name == MODEL and SEED_FOLDER.fullmatch(path.parent.name):
        del parts[-2:]
    return next(part for part in reversed(parts) if part not in TELLING_NOTHING)


def _some(labels: pd.Series) -> str:
    names = labels.unique().tolist()
    return ", ".join(names[:LABELS_SHOWN] + ["…"] * (len(names) > LABELS_SHOWN))
