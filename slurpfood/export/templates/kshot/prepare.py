"""Writes a corpus as CSV files of training, dev and test speakers."""

import logging
from pathlib import Path

from slurpfood.kshot.corpus import read_corpus
from slurpfood.kshot.draws import split_speakers
from slurpfood_prep.errors import refuse

logger = logging.getLogger(__name__)


def prepare_kshot(
    data_folder: str,
    save_folder: str,
    corpus: str = "own",
    intents: int | str = "all",
    test_speakers: list[str] | None = None,
    dev_speakers: list[str] | None = None,
    skip_prep: bool = False,
) -> None:
    """Writes train.csv, dev.csv and test.csv, which share no speaker.

    Arguments
    ---------
    data_folder : str
        FSC, Grabo, a folder of `<speaker>/<intent>/<recording>`, or a CSV file
        with the columns wav, speaker and intent.
    save_folder : str
        Where the CSV files go.
    corpus : str
        fsc, grabo or own.
    intents : int or str
        all or, for FSC and Grabo, the paper's 2 or 4.
    test_speakers, dev_speakers : list
        By default the corpus's own, or else the last by name.
    skip_prep : bool
        If True, the files in `save_folder` are left as they are.
    """
    if skip_prep:
        return
    held_out = [
        None if names is None else list(map(str, names)) for names in (test_speakers, dev_speakers)
    ]
    subsets = split_speakers(read_corpus(data_folder, corpus, intents), *held_out)
    untaught = set(subsets.test["intent"]) - set(subsets.train["intent"])
    refuse("No training speaker has these intents", sorted(untaught))

    Path(save_folder).mkdir(parents=True, exist_ok=True)
    for name, table in subsets._asdict().items():
        table.to_csv(Path(save_folder, f"{name}.csv"), index=False)
        logger.info("%s.csv has %d rows", name, len(table))
