"""The grid of S speakers by k recordings: every draw fitted and scored, and none twice."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from slurpfood.console import progress_bar
from slurpfood.kshot.classifier import Classifier
from slurpfood.kshot.draws import Draw, Subsets, recordings_of, why_empty
from slurpfood.training import processes
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, write_json
from slurpfood_prep.own_files import OwnFiles
from slurpfood_prep.tables import write_table
from slurpfood_prep.unusable import WRONG, Unusable, log_unusable, without

logger = logging.getLogger(__name__)

PROGRESS = "save/draws.json"

Hits = dict[Draw, dict[str, int]]  # each test speaker's count of right answers


@dataclass
class Grid:
    """The cells to run on a corpus, and how many draws each gets."""

    subsets: Subsets
    speakers: Sequence[int]
    shots: Sequence[int]
    repeats: int
    seed: int
    unusable: list[Unusable] = field(default_factory=list)  # those of the test count as wrong

    def __post_init__(self) -> None:
        cells = itertools.product(sorted(set(self.speakers)), sorted(set(self.shots)))
        self.reasons = {cell: why_empty(self.subsets.train, *cell) for cell in cells}

    @property
    def draws(self) -> list[Draw]:
        """Those that the corpus can fill."""
        cells = [cell for cell, reason in self.reasons.items() if not reason]
        return [Draw(*cell, repeat) for cell in cells for repeat in range(self.repeats)]

    def run(self, classifier: Classifier, folder: Path) -> Hits:
        """Score the draws that `folder` has no record of. Processes share them out."""
        hits = processes.gathered(_read_progress(folder / PROGRESS))[0]
        train, dev, test = without(self.subsets._asdict(), self.unusable, WRONG).values()
        speakers = self.subsets.test["speaker"].unique()
        if processes.is_main():
            log_unusable(self.unusable)
        drawn = {d: recordings_of(d, train, self.seed) for d in self.draws if d not in hits}
        logger.info("%d of %d draws to do.", len(drawn), len(self.draws))
        if drawn:
            classifier.encode(pd.concat([*drawn.values(), test]).drop_duplicates("ID"))
        self._record(hits, folder)

        rank, count = processes.place()
        # In this order a draw adds takes to the one before, which a classifier may build on.
        order = sorted(drawn, key=lambda draw: (draw.speakers, draw.repeat, draw.shots))
        rounds = [order[start : start + count] for start in range(0, len(order), count)]
        for draws in progress_bar(rounds, desc="Draws", unit="draw"):
            own = {}
            for draw in draws[rank::count]:
                classifier.fit(drawn[draw], self.seed + draw.repeat, None if dev.empty else dev)
                correct = test["intent"] == (classifier.predict(test[["wav"]]) if len(test) else [])
                counts = correct.groupby(test["speaker"]).sum()
                own[draw] = counts.reindex(speakers, fill_value=0).to_dict()
            for part in processes.gathered(own):
                hits |= part
            self._record(hits, folder)
        return {draw: hits[draw] for draw in self.draws}

    def _record(self, hits: Hits, folder: Path) -> None:
        if not processes.is_main():
            return
        rows: list[tuple[int, int, int, float | None, str]] = []
        for (cell, reason), repeat in itertools.product(self.reasons.items(), range(self.repeats)):
            if counts := hits.get(Draw(*cell, repeat)):
                rows.append((*cell, repeat, sum(counts.values()) / len(self.subsets.test), ""))
            else:
                rows.append((*cell, repeat, None, reason or "not run yet"))
        table = pd.DataFrame(rows, columns=[*Draw._fields, "accuracy", "reason"])
        with OwnFiles(folder, "grid").rewritten() as draft:
            write_table(table, draft / "grid.csv")
        write_json({"format": 1, "draws": list(hits.items())}, folder / PROGRESS)


def _read_progress(path: Path) -> Hits:
    try:
        records = read_json(path)["draws"] if path.exists() else []
    except InputError:
        logger.warning("%s is damaged, so every draw is done again", path)
        return {}
    return {Draw(*draw): counts for draw, counts in records}
