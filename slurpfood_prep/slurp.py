"""SLURP (Bastianelli, Vanzo, Swietojanski and Rieser, EMNLP 2020): find it, fetch it, read it."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood_prep.download import fetch, fetch_archive, has_files, matches
from slurpfood_prep.entities import ENTITIES, NO_BRACKETS, UNANNOTATED, Entity
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, require_folder
from slurpfood_prep.unusable import with_distinct_ids

logger = logging.getLogger(__name__)

ANNOTATIONS_URL = (
    "https://raw.githubusercontent.com/pswietojanski/slurp/"
    "8eb16545762be97ace75334109d73824217311f1/dataset/slurp"
)
ANNOTATION_CHECKSUMS = {
    "metadata.json": "git:7e5cdbe5f7dcc900fad8ca22aca1a0c249bb01fc",
    "train.jsonl": "git:c7568b5661ea802c9e41204af3d30ef892dcd5c9",
    "devel.jsonl": "git:de034fadea8caa5a3c08c387b2a750f37737729d",
    "test.jsonl": "git:d98a6962767dd6a03cae20c31d03c7bf7e4c36af",
}
AUDIO_URL = "https://zenodo.org/records/4274930/files/slurp_real.tar.gz"
AUDIO_CHECKSUM = "md5:9efc0f058ced47bf5131c7cb2cade513"

# Where people keep each part: in one folder, in a clone, or as SpeechBrain's recipe leaves it.
ANNOTATION_PLACES = {
    "train": ("train.jsonl", "dataset/slurp/train.jsonl", "train_real.jsonl"),
    "dev": ("devel.jsonl", "dataset/slurp/devel.jsonl"),
    "test": ("test.jsonl", "dataset/slurp/test.jsonl"),
}
METADATA_PLACES = ("metadata.json", "dataset/slurp/metadata.json")
AUDIO_PLACES = ("slurp_real", "scripts/audio/slurp_real", "audio/slurp_real")


def fetch_slurp(folder: Path, *, audio: bool = True) -> None:
    """Download whatever part of SLURP `folder` lacks. If it lacks nothing, touch nothing."""
    found = {places[0]: _find(folder, places) for places in ANNOTATION_PLACES.values()}
    missing = [name for name, path in found.items() if not path]
    lacks_audio = audio and not has_files(_audio_folder(folder))
    if not missing and not lacks_audio:
        return
    if len(missing) == len(found):
        _refuse_a_near_miss(folder)
    genuine = [matches(path, ANNOTATION_CHECKSUMS[name]) for name, path in found.items() if path]
    if genuine and not any(genuine):
        raise InputError(
            f"{folder} lacks {', '.join(missing + ['slurp_real'] * lacks_audio)}. Its annotations "
            "differ from SLURP's, so SLURP's files were not fetched to go with them."
        )
    if missing:
        logger.info("%s lacks SLURP's annotations: some tens of MB, licence CC BY 4.0.", folder)
    if lacks_audio:
        logger.info(
            "%s lacks SLURP's audio: 3.9 GB, and about as much again to unpack. "
            "Licence CC BY-NC 4.0: non-commercial use only.",
            folder,
        )
    if missing and not _find(folder, METADATA_PLACES):
        missing.insert(0, "metadata.json")  # first, since it is not fetched once the rest is there
    for name in missing:
        fetch(f"{ANNOTATIONS_URL}/{name}", folder / name, ANNOTATION_CHECKSUMS[name])
    if lacks_audio:
        fetch_archive(AUDIO_URL, _audio_folder(folder), AUDIO_CHECKSUM)


def read_slurp(folder: Path) -> pd.DataFrame:
    """`list_slurp` with each recording once, under the first sentence that lists it."""
    return list_slurp(folder).drop_duplicates("wav", ignore_index=True)


def list_slurp(folder: Path) -> pd.DataFrame:
    """Every listed recording in file order, as a manifest with a `subset` and durations of 0.

    There is a `speaker` column only if the folder has SLURP's metadata.json, and one of
    `entities` only if some sentence is annotated.
    """
    rows = [
        (*recording, subset)
        for subset, places in ANNOTATION_PLACES.items()
        for recording in _recordings(_find(folder, places) or folder / places[0])
    ]
    names, scenarios, actions, sentence_ids, transcripts, cells, subsets = zip(*rows, strict=True)
    table = pd.DataFrame({"ID": names, "duration": 0.0, "scenario": scenarios, "action": actions})
    table["wav"] = f"{_audio_folder(folder).resolve()}{os.sep}" + table["ID"]
    # SLURP's own `intent` field sometimes holds the bare action.
    table["intent"] = table["scenario"] + "_" + table["action"]
    if metadata := _find(folder, METADATA_PLACES):
        table["speaker"] = table["ID"].map(_speakers(metadata)).fillna("").astype(str)
    table = table.assign(sentence_id=sentence_ids, transcript=transcripts)
    if set(cells) != {UNANNOTATED}:
        table[ENTITIES] = cells
    return with_distinct_ids(table.assign(subset=subsets))


def holds_slurp(folder: Path) -> bool:
    """Whether a folder has annotations in SLURP's layout."""
    return _find(folder, ANNOTATION_PLACES["dev"]) is not None


def _refuse_a_near_miss(folder: Path) -> None:
    """A path that is one level out should not start a download of gigabytes."""
    if not folder.exists():
        return
    require_folder(folder)
    near = [folder.absolute().parent] if folder.name == AUDIO_PLACES[0] else folder.iterdir()
    for other in sorted(filter(Path.is_dir, near)):
        if os.access(other, os.X_OK) and holds_slurp(other):
            raise InputError(
                f"{folder} has no SLURP annotations, but {other} has. "
                "Give that as data_folder, or a new folder to download into."
            )


def _find(folder: Path, places: tuple[str, ...]) -> Path | None:
    return next((folder / place for place in places if (folder / place).is_file()), None)


def _audio_folder(folder: Path) -> Path:
    return next(filter(has_files, (folder / at for at in AUDIO_PLACES)), folder / AUDIO_PLACES[0])


def _recordings(path: Path) -> Iterator[tuple[str, ...]]:
    lines = path.read_bytes().splitlines()
    if not any(map(bytes.strip, lines)):
        raise InputError(f"{path}: the file is empty")
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            about = entry["scenario"], entry["action"], str(entry["slurp_id"]), entry["sentence"]
            cell = _entities(entry)
            yield from ((recording["file"], *about, cell) for recording in entry["recordings"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: line {number} is not a SLURP sentence: {error!r}") from error


def _entities(entry: dict[str, Any]) -> str:
    """From the tokens, as SLURP's scorer takes them, or else from the annotated sentence.

    >>> tokens = [{"surface": word} for word in ("Jo", "'s", "party")]
    >>> _entities({"tokens": tokens, "entities": [{"span": [0, 1], "type": "person"}]})
    "[person : jo 's] party"
    """
    with suppress(LookupError, TypeError, AttributeError):  # a corpus may have intents alone
        return _marked_tokens(entry["tokens"], entry["entities"])
    marked = entry.get("sentence_annotation")
    if not isinstance(marked, str):
        return UNANNOTATED
    return marked if "[" in marked else ""


def _marked_tokens(tokens: list[dict[str, Any]], entities: list[dict[str, Any]]) -> str:
    words = [token["surface"].lower().translate(NO_BRACKETS) for token in tokens]
    pieces = list(words)
    for entity in entities:
        for place in entity["span"][1:]:
            pieces[place] = ""
        filler = " ".join(words[place] for place in entity["span"])
        pieces[entity["span"][0]] = str(Entity(entity["type"], filler))
    return " ".join(filter(None, pieces)) if entities else ""


def _speakers(path: Path) -> dict[str, str]:
    try:
        return {
            name: recording["usrid"]
            for sentence in read_json(path).values()
            for name, recording in sentence["recordings"].items()
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path}: this is not SLURP's metadata: {error!r}") from error
