"""FSC and Grabo cut by speaker, with the rows that cannot be used set aside."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import torch

from slurpfood.audio import decode
from slurpfood.kshot.draws import Subsets, split_speakers
from slurpfood.training.screening import copied_rows
from slurpfood_prep import unusable
from slurpfood_prep.errors import InputError
from slurpfood_prep.fsc import list_fsc
from slurpfood_prep.grabo import list_grabo
from slurpfood_prep.leaks import find_leaks
from slurpfood_prep.paper_corpora import PROBLEM, refuse_if_broken
from slurpfood_prep.unusable import LEFT_OUT, WRONG, Unusable

LISTERS = {"fsc": list_fsc, "grabo": list_grabo}


def published_subsets(
    corpus: str,
    folder: str | Path,
    intents: int | str,
    test_speakers: Sequence[str] | None,
    dev_speakers: Sequence[str] | None,
) -> tuple[Subsets, list[Unusable]]:
    """The subsets and the unusable rows, of which only the test's are still in them."""
    listing = _with_decoding_problems(LISTERS[corpus](folder, intents))
    refuse_if_broken(listing)
    if "subset" in listing:  # a repeated row may be in another subset than its speaker
        usable_first = listing.sort_values(PROBLEM, kind="stable")
        listing["subset"] = usable_first.groupby("speaker")["subset"].transform("first")
    split = split_speakers(listing, test_speakers, dev_speakers)._asdict()
    rows = [
        unusable.unusable_row(subset, name, cause)
        for subset, table in split.items()
        for name, cause in zip(table["ID"], table[PROBLEM], strict=True)
        if cause
    ]
    usable = unusable.without(split, rows, LEFT_OUT, WRONG)
    rows = unusable.once_each([*rows, *copied_rows(usable, find_leaks(usable))])
    counted = unusable.without(split, rows, LEFT_OUT)
    return Subsets(*(table.drop(columns=PROBLEM) for table in counted.values())), rows


def _with_decoding_problems(listing: pd.DataFrame) -> pd.DataFrame:
    """Every recording is decoded first, as each draw depends on which of them can be used."""
    with ThreadPoolExecutor(torch.get_num_threads()) as decoders:
        problems = list(decoders.map(_problem, listing["wav"], listing[PROBLEM]))
    return listing.assign(**{PROBLEM: problems})


def _problem(wav: str, known: str) -> str:
    try:
        if not known:
            decode(wav)
    except InputError as error:
        return str(error)
    return known
