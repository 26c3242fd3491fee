"""SLURPFOOD's published splits (Porjazovski, Moisio and Kurimo, Interspeech 2024).

The lists have no licence, so those that cannot be computed are fetched from their authors.
"""

import logging
from pathlib import Path

import pandas as pd
import platformdirs

from slurpfood_prep.download import fetch, matches
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_json
from slurpfood_prep.splits import SUBSETS, Split
from slurpfood_prep.splits.double_action import join_pairs
from slurpfood_prep.tables import read_table

logger = logging.getLogger(__name__)

OOV_INTENTS = (
    "alarm_query", "audio_volume_down", "audio_volume_other", "calendar_query", "calendar_remove",
    "datetime_convert", "email_addcontact", "email_sendemail", "general_joke", "iot_coffee",
    "iot_hue_lightup", "iot_wemo_off", "music_dislikeness", "music_likeness", "play_audiobook",
    "play_game", "qa_definition", "qa_maths", "qa_stock", "recommendation_movies",
    "takeaway_order", "transport_taxi", "transport_traffic",
)  # fmt: skip

# Recordings in each computed list, by which SLURP is told from a corpus in its layout.
SIZES = {
    "original": (50_627, 8_690, 13_078),
    "oov": (36_286, 6_216, 3_444),
    "non_oov": (36_287, 6_216, 3_444),
    "mic": (24_209, 4_173, 5_552, 5_552),
}

COMMIT = "91bdd2a1fc2a41b421f5953a838a45d7e8f112ae"
LISTS_URL = f"https://raw.githubusercontent.com/aalto-speech/slurpfood/{COMMIT}/slurpfood/splits"
CHECKSUMS = {
    "CG/train_cg.json": "git:478aeaf7d5f661dd4ffb87f10c1034948a691e55",
    "CG/dev_cg.json": "git:72d18660905ce5ded3bfceca9c126a370283891b",
    "CG/train_non_cg.json": "git:639e72b5ee947fbf6adb55db783a2d511ab24643",
    "CG/dev_non_cg.json": "git:b1537eee5c1dc3fda8e48d1e4febe60255636919",
    "CG/test.json": "git:9a9aaae10af9eda10c3625e437c167145a9454e9",
    "DA_CG/train_cg.csv": "git:5db4dec947408f6e01fc3fda7e4a3fe1616d50c9",
    "DA_CG/dev_cg.csv": "git:8cdc58093013b81ade9cae2b3ab5da6480993e4f",
    "DA_CG/train_non_cg.csv": "git:53ee270b0ccedcfa073a26557c278e725ec5f371",
    "DA_CG/dev_non_cg.csv": "git:eaf9d569452acedb98cd253e0d00f396bab7a3a0",
    "DA_CG/test.csv": "git:24e5f6d4a5e7b3f54583ecf63dad6d9d0d59458f",
}
LISTS = {  # train, dev and test
    "cg": ("CG/train_cg.json", "CG/dev_cg.json", "CG/test.json"),
    "non_cg": ("CG/train_non_cg.json", "CG/dev_non_cg.json", "CG/test.json"),
    "da_cg": ("DA_CG/train_cg.csv", "DA_CG/dev_cg.csv", "DA_CG/test.csv"),
    "da_non_cg": ("DA_CG/train_non_cg.csv", "DA_CG/dev_non_cg.csv", "DA_CG/test.csv"),
}
TRY_GENERATED = "--lists=generated builds lists for any corpus"


def listed_split(name: str, corpus: pd.DataFrame, folder: Path | None) -> tuple[Split, bool]:
    """The rows that a split's lists name, and whether those lists are as published.

    `folder` is a copy of the authors' `splits` folder or repository. Without one, they are fetched.
    """
    if folder is None:
        if (corpus["subset"] == "test").sum() != SIZES["original"][-1]:
            raise InputError(f"The published {name} lists fit SLURP alone. {TRY_GENERATED}.")
        paths = [_fetch_list(file) for file in LISTS[name]]
    else:
        paths = [_find_list(file, folder) for file in LISTS[name]]
    changed = [
        path
        for path, file in zip(paths, LISTS[name], strict=True)
        if not matches(path, CHECKSUMS[file])
    ]
    for path in changed:
        logger.warning("%s differs from the published list, and results will say so", path)
    by_name = corpus.drop(columns="subset").set_index("ID", drop=False)
    split = {subset: _rows(path, by_name) for subset, path in zip(SUBSETS, paths, strict=True)}
    return split, not changed


def _fetch_list(file: str) -> Path:
    cache = platformdirs.user_cache_path("slurpfood") / "published_lists" / COMMIT
    return fetch(f"{LISTS_URL}/{file}", cache / file, CHECKSUMS[file])


def _find_list(file: str, folder: Path) -> Path:
    for path in (folder / file, folder / "slurpfood" / "splits" / file):
        if path.is_file():
            return path
    raise InputError(f"{folder} lacks {file}. Without lists_folder it would be downloaded.")


def _rows(path: Path, by_name: pd.DataFrame) -> pd.DataFrame:
    """Labels come from the corpus, since some lists have a bare action for an intent."""
    ids = read_json(path) if path.suffix == ".json" else read_table(path, ["file_id"])["file_id"]
    names = pd.DataFrame([name.split("+") for name in ids])
    if names.empty:
        raise InputError(f"{path}: the list is empty")
    refuse(
        f"{path} names recordings that the corpus lacks ({TRY_GENERATED})",
        sorted(set(map(str, names.to_numpy().ravel())) - set(by_name.index)),
    )
    members = [by_name.loc[names[column]].reset_index(drop=True) for column in names]
    return join_pairs(*members) if len(members) == 2 else members[0]
