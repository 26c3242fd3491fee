"""A recogniser from typed sentences on Picovoice's coffee orders, beside five commercial engines.

python benchmarks/coffee_sentences.py [--data_folder data/coffee] [--first 14] [--others CORPUS]...

The orders are fetched, and each is heard at one SNR, in rotation. The first 150 chose the settings,
and are scored only with --dev. Every recording of --others, which is a folder, speechocean762 or
esc50, should be refused.
"""

import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import soundfile
import typer

from corpora import corpus_folder
from slurpfood import Recogniser, load_audio
from slurpfood.audio import SAMPLE_RATE
from slurpfood.console import plain_errors, progress_bar
from slurpfood.enrolment.sentences.enrol import enrol_sentences
from slurpfood_prep.coffee import KITCHEN, SLOTS, UNSAID, fetch_coffee, in_noise, read_coffee
from slurpfood_prep.recordings import audio_files

SENTENCES = Path(__file__).with_suffix(".yaml")
DEV_ORDERS = 150
SNR_DB = [6, 9, 12, 15, 18, 21, 24]
# Percent right in the kitchen, on all 619 orders, from src/plot.py in the commit that we fetch.
PUBLISHED = {
    "Picovoice Rhino": [96, 97, 98, 99, 99, 99, 99],
    "Microsoft LUIS": [86, 89, 90, 91, 92, 93, 93],
    "IBM Watson": [72, 84, 89, 93, 95, 95, 96],
    "Amazon Lex": [80, 84, 85, 87, 87, 87, 88],
    "Google Dialogflow": [70, 78, 78, 80, 81, 82, 83],
}


def trials(recogniser: Recogniser, orders: pd.DataFrame, noise: np.ndarray) -> Iterator[dict]:
    for number, order in enumerate(progress_bar(orders.to_dict("records"), unit="order")):
        snr_db = SNR_DB[number % len(SNR_DB)]
        random = np.random.default_rng(zlib.crc32(order["ID"].encode()))
        sound = in_noise(soundfile.read(order["wav"])[0], noise, snr_db, random)
        said = {slot: order[column] for slot, column in SLOTS.items() if order[column] != UNSAID}
        start = time.process_time()
        answer = recogniser.recognise(sound)
        if answer.slots != said:
            print(f"{order['ID']} at {snr_db} dB: {answer}, not {said}", flush=True)
        yield {
            "snr_db": snr_db,
            "right": answer.slots == said,
            "refused": answer.intent is None,
            "cost": (time.process_time() - start) * SAMPLE_RATE / len(sound),
        }


def print_table(results: pd.DataFrame) -> None:
    ours: Any = 100 * results.groupby("snr_db")["right"].mean()
    table = pd.DataFrame({"slurpfood": ours} | PUBLISHED, index=SNR_DB).T
    print(table.assign(Mean=table.mean(axis=1)).round(1).rename_axis(columns="SNR in dB"))
    print(f"{results['right'].sum()} of {len(results)} right, {results['refused'].sum()} refused")
    cost = results["cost"]
    print(f"CPU seconds a second of sound: {cost.mean():.2f} on average, {cost.max():.2f} at most")


def print_refusals(recogniser: Recogniser, folder: Path, clips: int) -> None:
    paths = np.random.default_rng(0).permutation(list(map(str, audio_files(folder))))[:clips]
    answers = [recogniser.recognise(load_audio(path)) for path in progress_bar(paths)]
    print(f"{folder}: {sum(one.intent is None for one in answers)} of {len(paths)} refused")


def main(
    data_folder: Annotated[Path, typer.Option("--data_folder")] = Path("data/coffee"),
    first: Annotated[int | None, typer.Option(min=1, help="Score only so many orders.")] = None,
    others: list[str] | None = None,
    clips: Annotated[int, typer.Option(help="At most, of each folder of --others.")] = 500,
    dev: bool = False,
) -> None:
    fetch_coffee(data_folder)
    orders, noise = read_coffee(data_folder), soundfile.read(data_folder / KITCHEN)[0]
    orders = orders[:DEV_ORDERS] if dev else orders[DEV_ORDERS:]
    folders = [corpus_folder(name) for name in others or []]
    with tempfile.TemporaryDirectory() as scratch:
        enrol_sentences(SENTENCES, Path(scratch, "model"))
        recogniser = Recogniser(Path(scratch, "model"))
        print_table(pd.DataFrame(trials(recogniser, orders[:first], noise)))
        for folder in folders:
            print_refusals(recogniser, folder, clips)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
