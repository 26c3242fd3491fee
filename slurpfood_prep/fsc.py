"""Fluent Speech Commands (Lugosch et al., Interspeech 2019), as its publisher ships it."""

from pathlib import Path

import pandas as pd

from slurpfood_prep.paper_corpora import PROBLEM, corpus_root, listing_of, rows_of_task, usable_rows
from slurpfood_prep.tables import read_table
from slurpfood_prep.unusable import listed_again

SLOTS = ["action", "object", "location"]
SUBSET_FILES = {"train": "train_data.csv", "dev": "valid_data.csv", "test": "test_data.csv"}
PAPER_INTENTS = [
    "activate_lights_kitchen",
    "deactivate_lights_bedroom",
    "increase_heat_washroom",
    "decrease_volume_none",
]
PUBLISHER = (
    "https://fluent.ai/fluent-speech-commands-a-dataset-for-spoken-language-understanding-research/"
)


def read_fsc(folder: str | Path, intents: int | str = "all") -> pd.DataFrame:
    """The corpus's recordings, but for the few whose headers show that they cannot be used.

    Parameters
    ----------
    folder : path
        `fluent_speech_commands_dataset`, or the folder that it was unpacked in.
    intents : 2, 4 or "all"
        One of the k-shot paper's two tasks, or all 31 intents.

    Returns
    -------
    DataFrame
        A manifest with `ID, duration, wav, speaker, intent, action, object, location,
        transcript, subset`. The intent joins the three slots; the subset is the publisher's
        `train`, `dev` or `test`.
    """
    return usable_rows(list_fsc(folder, intents))


def list_fsc(folder: str | Path, intents: int | str = "all") -> pd.DataFrame:
    """`read_fsc` with every row, and a `problem` column that says why one cannot be used."""
    root = corpus_root(folder, "data/train_data.csv", f"Fluent Speech Commands ({PUBLISHER})")
    required = ["path", "speakerid", "transcription", *SLOTS]
    rows = pd.concat(
        read_table(root / "data" / name, required=required).assign(subset=subset)
        for subset, name in SUBSET_FILES.items()
    )
    rows["intent"] = ["_".join(slots) for slots in rows[SLOTS].to_numpy()]
    rows["place"] = [Path(place) for place in rows["path"]]
    repeats = zip(rows["place"], rows["place"].duplicated(), strict=True)
    rows[PROBLEM] = [listed_again(str(root / place)) if again else "" for place, again in repeats]
    rows = rows_of_task(rows, intents, PAPER_INTENTS, root)
    rows = rows.rename(columns={"speakerid": "speaker", "transcription": "transcript"})
    columns = ["place", "speaker", "intent", *SLOTS, "transcript", "subset", PROBLEM]
    return listing_of(root, rows[columns])
