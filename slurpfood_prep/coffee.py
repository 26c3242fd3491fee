"""Picovoice's coffee orders: 619 sentences by over 50 people, and the noise of a kitchen.

The corpus names no speakers, so one voice can be in both training and test.
"""

import io
import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from slurpfood_prep.download import fetch_many, matches
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import atomic_file, read_json
from slurpfood_prep.split_folder import describe
from slurpfood_prep.splits import Split, cg

logger = logging.getLogger(__name__)

URL = (
    "https://raw.githubusercontent.com/Picovoice/speech-to-intent-benchmark/"
    "47b1ca63afe4f08cb83e1f70fec16764879bd130"
)
FILE_LIST = Path(__file__).with_name("coffee_files.txt")  # each file's git blob id and path
LABELS, KITCHEN, SPEECH = "data/label/label.json", "data/noise/kitchen.wav", "data/speech/clean"

SPLITS = ("coffee", "coffee_cg", "coffee_non_cg")
SLOTS = {
    "coffeeDrink": "drink",
    "size": "size",
    "roast": "roast",
    "numberOfShots": "shots",
    "milkAmount": "milk",
    "sugarAmount": "sugar",
}
UNSAID = "none"
ATOMS = ["drink", "size"]
DEV_SHARE, TEST_SHARE = 0.12, 0.243  # 74 and 150 orders
KITCHEN_SNR_DB = 12
SNR_FRAME_SAMPLES = 2048


def build_coffee_split(
    split: str, folder: Path, cache_folder: Path, audio: bool, seed: int, divergence: float
) -> tuple[Split, dict[str, Any]]:
    """One of `SPLITS`, for `build_split`."""
    fetch_coffee(folder, audio=audio)
    orders = read_coffee(folder)
    about: dict[str, Any] = {"name": split, "control": None, "published": False, "atoms": ATOMS}
    if split == "coffee":
        tables = _in_name_order(orders)
        if audio:
            copies = cache_folder / "coffee_in_kitchen"
            tables["test_kitchen"] = _in_kitchen(tables["test"], folder / KITCHEN, copies)
    else:
        shifted, control = cg.recombine(orders, ATOMS, np.random.default_rng(seed), divergence)
        tables = shifted if split == "coffee_cg" else control
        about |= {"control": "coffee_non_cg" if tables is shifted else None, "seed": seed}
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    return tables, describe(tables, about)


def fetch_coffee(folder: Path, *, audio: bool = True) -> None:
    """Download the files that `folder`, which may be a clone of the repository, lacks."""
    checksums = _checksums()
    if (folder / LABELS).is_file() and not matches(folder / LABELS, checksums[LABELS]):
        logger.warning("%s differs from the published labels", folder / LABELS)
    wanted = checksums if audio else [LABELS]
    if not (missing := [name for name in wanted if not (folder / name).is_file()]):
        return
    logger.info(
        "Fetching %d files of Picovoice's coffee orders into %s (175 MB in all, Apache-2.0)",
        len(missing),
        folder,
    )
    fetch_many([(f"{URL}/{name}", folder / name, checksums[name]) for name in missing])


def read_coffee(folder: Path) -> pd.DataFrame:
    """The orders in name order, with a column for each slot, and durations of 0."""
    names = sorted(Path(name).name for name in _checksums() if name.startswith(SPEECH))
    labels = read_json(folder / LABELS)
    try:
        slots = [labels[name]["slots"] for name in names]
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / LABELS}: lacks the labels of an order: {error}") from error
    table = pd.DataFrame({"ID": names, "duration": 0.0})
    table["wav"] = [str(folder / SPEECH / name) for name in names]
    for slot, column in SLOTS.items():
        table[column] = [said.get(slot, UNSAID).strip() for said in slots]
    return table.assign(intent=table["drink"] + "_" + table["size"])


def in_noise(
    speech: np.ndarray, noise: np.ndarray, snr_db: float, random: np.random.Generator
) -> np.ndarray:
    """Speech over a stretch of noise. As in the benchmark, their loudest frames set the ratio."""
    stretch = np.resize(np.roll(noise, -random.integers(len(noise))), len(speech))
    gain = np.sqrt(_loudest_frame(speech) / _loudest_frame(stretch) / 10 ** (snr_db / 10))
    mixed = speech + gain * stretch
    return mixed / (2 * np.abs(mixed).max())


def _loudest_frame(samples: np.ndarray) -> float:
    starts = np.arange(0, len(samples), SNR_FRAME_SAMPLES)
    return float(np.add.reduceat(samples**2, starts).max()) + 1e-20


def _checksums() -> dict[str, str]:
    entries = map(str.split, FILE_LIST.read_text("ascii").splitlines())
    return {name: f"git:{blob}" for blob, name in entries}


def _in_name_order(orders: pd.DataFrame) -> Split:
    """The names are random, so this is a random split that needs no seed."""
    dev, test = (round(share * len(orders)) for share in (DEV_SHARE, TEST_SHARE))
    return {"train": orders[dev:-test], "dev": orders[:dev], "test": orders[-test:]}


def _in_kitchen(orders: pd.DataFrame, kitchen: Path, folder: Path) -> pd.DataFrame:
    """The same rows in noise. An order that cannot be read stays, for the run to count as wrong."""
    try:
        noise, rate = soundfile.read(kitchen)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{kitchen}: is damaged. Delete it, and it will be fetched.") from error

    def noisy_copy(name: str, path: str) -> str:
        random, content = np.random.default_rng(zlib.crc32(name.encode())), io.BytesIO()
        try:
            mixed = in_noise(soundfile.read(path)[0], noise, KITCHEN_SNR_DB, random)
        except (soundfile.LibsndfileError, ValueError):
            return path
        soundfile.write(content, mixed, rate, format="WAV")
        copy = folder / name
        if not copy.is_file() or copy.read_bytes() != content.getvalue():
            with atomic_file(copy) as draft:
                draft.write_bytes(content.getvalue())
        return str(copy)

    return orders.assign(wav=list(map(noisy_copy, orders["ID"], orders["wav"])))
