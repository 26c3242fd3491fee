"""A manifest's rows as batches of words, with their tags where those are known."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slurpfood.encoders.meaning.tagger import NO_TOKEN
from slurpfood.features.sources import Source
from slurpfood.models.any_loss import columns_taken
from slurpfood.models.slots import SlotModel
from slurpfood.training.examples import Examples
from slurpfood.training.roughening import Roughening
from slurpfood_prep.entities import ENTITIES
from slurpfood_prep.splits import Split
from slurpfood_prep.tagged import Tagged


class SentenceBatch(NamedTuple):
    """`features`, `lengths` and `starts` as `SlotModel` takes them, and the right answers."""

    rows: np.ndarray
    words: list[list[str]]
    features: Tensor
    lengths: np.ndarray
    starts: Tensor
    targets: Tensor
    tags: Tensor
    is_tagged: Tensor


class Sentences(Examples):
    """Rows as their source's words. With `roughen`, they change anew in each training epoch."""

    scoring_batch_size = 512

    def __init__(
        self, table: pd.DataFrame, model: SlotModel, source: Source, with_tags: bool = False
    ) -> None:
        super().__init__(table, model, source)
        self.model, self.seed = model, 0
        self.roughen: Roughening | None = None
        if with_tags:
            cells = table[["transcript", ENTITIES]].to_numpy().tolist()
            language = model.backbone.numbers_in
            self.sentences = [Tagged.of_row(text, cell, language) for text, cell in cells]
        else:
            front_end: Any = source.front_ends[0]
            self.sentences = [Tagged(front_end.words(key), None) for key in self.recordings[:, 0]]
        self.sizes = np.array([len(model.backbone.tokens(own.words).ids) for own in self.sentences])

    def _load(self, rows: np.ndarray, epoch: int) -> Any:
        sentences = [self.sentences[row] for row in rows]
        if self.roughen and epoch:
            random = np.random.default_rng([self.seed, epoch, *rows])
            sentences = [self.roughen(sentence, random) for sentence in sentences]
        words = [sentence.words for sentence in sentences]
        ids, starts = zip(*map(self.model.backbone.tokens, words), strict=True)
        return SentenceBatch(
            rows,
            words,
            features=pad_sequence(list(ids), batch_first=True),
            lengths=np.array([len(own) for own in ids]),
            starts=pad_sequence(list(starts), batch_first=True, padding_value=NO_TOKEN),
            targets=self.targets[rows],
            tags=pad_sequence(list(map(self.model.tags.tags_of, sentences)), batch_first=True),
            is_tagged=torch.tensor([sentence.spans is not None for sentence in sentences]),
        )


class SentenceDatasets:
    """In place of `Datasets`, for a tagger."""

    def __init__(
        self,
        split: Split,
        sources: Mapping[str, Source],
        model: SlotModel,
        hparams: Mapping[str, Any],
    ) -> None:
        columns_taken(hparams["loss"], ())  # refuses a loss that needs any
        self.sources, self.model, self.hparams = sources, model, hparams

    def built(self, split: Split) -> dict[str, Sentences]:
        """A test set's annotation is never read."""
        datasets = {
            name: Sentences(
                rows, self.model, self.sources[name], with_tags=name in ("train", "dev")
            )
            for name, rows in split.items()
        }
        train = datasets["train"]
        train.roughen = Roughening(train.sentences, self.hparams["roughen"])
        train.seed = self.hparams["seed"]
        return datasets
